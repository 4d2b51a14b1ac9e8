FROM debian:bookworm-slim

# docker-compose.gpu.yml names a CUDA build of torch, and the compiler that `compile` needs.
ARG COMPILER=""
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3-venv tzdata $COMPILER \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv /opt/dualnet && useradd --create-home --uid 1000 dualnet \
    && install -d -o dualnet /var/lib/ray-dashboards
ENV PATH=/opt/dualnet/bin:$PATH

# Dependencies come before the source, so that a change of code does not install them again.
WORKDIR /usr/src/dualnet
COPY requirements.lock .
ARG PIP_CONSTRAINT=/usr/src/dualnet/requirements.lock
ARG PIP_NO_CACHE_DIR=1
# Debian's pip refuses some packages of an index that serves metadata files.
RUN pip install --upgrade pip
# PyTorch's index has only some releases of other packages, so it gives torch alone.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-deps --index-url $TORCH_INDEX torch torchvision
COPY pyproject.toml .
RUN python -c 'import tomllib; \
print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")' > wanted.txt \
    && pip install --requirement wanted.txt
COPY . .
RUN pip install --no-deps .

USER dualnet
WORKDIR /home/dualnet
EXPOSE 8000 8265
CMD ["dualnet", "up"]
