FROM debian:bookworm-slim

RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates python3-venv \
    && rm -rf /var/lib/apt/lists/*
RUN python3 -m venv /opt/dualnet && useradd --create-home --uid 1000 dualnet \
    && install -d -o dualnet /var/lib/ray-dashboards
ENV PATH=/opt/dualnet/bin:$PATH

# The largest layer comes before the source, so that a change of code does not repeat it.
RUN pip install --no-cache-dir torch torchvision
COPY . /usr/src/dualnet
RUN pip install --no-cache-dir '/usr/src/dualnet[export]'

USER dualnet
WORKDIR /home/dualnet
EXPOSE 8000 8265
CMD ["dualnet", "up"]
