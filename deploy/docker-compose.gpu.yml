# A separate file, because this reservation is fatal on a machine with no NVIDIA GPU.
services:
  dualnet:
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
