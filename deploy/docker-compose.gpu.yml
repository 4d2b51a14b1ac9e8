# A separate file, because this reservation is fatal on a machine with no NVIDIA GPU.
x-image: &image
  image: dualnet-cuda

services:
  image:
    <<: *image
    build:
      args:
        TORCH_INDEX: ${TORCH_INDEX:-https://download.pytorch.org/whl/cu130}
        COMPILER: g++ python3-dev
  dualnet:
    <<: *image
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
  camera: *image
  cli: *image
  label-studio-backend: *image
  restore: *image
