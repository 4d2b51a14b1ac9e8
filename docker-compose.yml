# With NVIDIA GPUs, add: -f docker-compose.yml -f deploy/docker-compose.gpu.yml
name: dualnet

x-redis: &redis
  image: valkey/valkey:9
  user: valkey
  working_dir: /data
  restart: unless-stopped
  networks: [stores]
  environment:
    REDISCLI_AUTH: ${REDIS_PASSWORD:-dualnet-internal}
  healthcheck:
    test: [CMD-SHELL, "valkey-cli ping | grep -q PONG"]
    interval: 2s
    timeout: 5s
    retries: 15
    start_period: 5m

services:
  # Ray, both learners and the gateway share a container, as Ray stays on its loopback.
  dualnet:
    build:
      context: .
      dockerfile: deploy/Dockerfile
    command: [dualnet, up]
    user: dualnet
    working_dir: /home/dualnet
    init: true
    restart: unless-stopped
    stop_grace_period: 2m
    shm_size: 512m
    networks: [default, stores]
    ports:
      - 127.0.0.1:${DUALNET_PORT:-8000}:8000
      - 127.0.0.1:${DUALNET_DASHBOARD_PORT:-8265}:8265
    volumes:
      - model:/home/dualnet
    env_file:
      - path: .env
        required: false
    environment:
      DUALNET_HOST: 0.0.0.0
      DUALNET_ALLOW_KEYLESS: "true" # The port is published on loopback only.
      DUALNET_PORT: "8000"
      DUALNET_DASHBOARD_HOST: 0.0.0.0
      DUALNET_DASHBOARD_PORT: "8265"
      DUALNET_REDIS_URL: redis://:${REDIS_PASSWORD:-dualnet-internal}@redis-durable:6379
      DUALNET_VOLATILE_REDIS_URL: redis://:${REDIS_PASSWORD:-dualnet-internal}@redis-volatile:6379
      no_proxy: 127.0.0.1
      DUALNET_API_KEY: "${DUALNET_API_KEY:-}"
    depends_on:
      redis-durable:
        condition: service_healthy
      redis-volatile:
        condition: service_healthy
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request; urllib.request.urlopen("http://127.0.0.1:8000/readyz")
      interval: 10s
      timeout: 15s
      retries: 3
      start_period: 10m

  # Samples and events. A write is on disk before it is acknowledged.
  # Settings come on standard input, which keeps the password out of the process list.
  redis-durable:
    <<: *redis
    command:
      - sh
      - -c
      - |
        exec valkey-server - <<END
        requirepass $$REDISCLI_AUTH
        save ""
        appendonly yes
        appendfsync always
        aof-use-rdb-preamble no
        END
    volumes:
      - samples:/data

  # Snapshots, which their writers publish again if they are lost.
  redis-volatile:
    <<: *redis
    command:
      - sh
      - -c
      - |
        exec valkey-server - <<END
        requirepass $$REDISCLI_AUTH
        save ""
        END

networks:
  stores:
    internal: true

volumes:
  model:
  samples:
