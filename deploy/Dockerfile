FROM debian:bookworm-slim

# docker-compose.gpu.yml names a CUDA build of torch, and the compiler that `compile` needs.
ARG COMPILER=""
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3-venv $COMPILER \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv /opt/dualnet && useradd --create-home --uid 1000 dualnet \
    && install -d -o dualnet /var/lib/ray-dashboards
ENV PATH=/opt/dualnet/bin:$PATH

# Dependencies come before the source, so that a change of code does not install them again.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-cache-dir --index-url $TORCH_INDEX torch torchvision
WORKDIR /usr/src/dualnet
COPY pyproject.toml .
RUN python -c 'import tomllib; it = tomllib.load(open("pyproject.toml", "rb"))["project"]; \
print(*it["dependencies"], *it["optional-dependencies"]["export"], sep="\n")' > requirements.txt \
    && pip install --no-cache-dir --requirement requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps .

USER dualnet
WORKDIR /home/dualnet
EXPOSE 8000 8265
CMD ["dualnet", "up"]
