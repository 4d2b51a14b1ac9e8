# With NVIDIA GPUs, add: -f docker-compose.yml -f deploy/docker-compose.gpu.yml
# For Prometheus and Grafana, add: --profile monitoring
# For Label Studio, add: --profile label-studio
# For the cameras in cameras.toml, add: --profile camera
name: dualnet

x-image: &image
  image: dualnet-cpu
  pull_policy: never
  init: true

# Containers keep the host's time zone, unless TZ names another.
x-zone-file: &zone-file /etc/localtime:/etc/host-localtime:ro
x-zone: &zone
  TZ: ${TZ:-:/etc/host-localtime}

# These see the folder /here, and read and write there as that folder's owner.
x-as-owner: &as-owner
  user: root
  working_dir: /here
  entrypoint:
    - sh
    - -c
    - exec setpriv --reuid $$(stat -c %u .) --regid $$(stat -c %g .) --clear-groups dualnet "$$@"
    - dualnet

x-client: &client
  <<: *zone
  HOME: /tmp
  XDG_STATE_HOME: /var/tmp
  DUALNET_URL: http://dualnet:8000
  DUALNET_API_KEY: "${DUALNET_API_KEY:-}"
  no_proxy: dualnet,label-studio

x-stores: &stores
  <<: *zone
  DUALNET_REDIS_URL: redis://:${REDIS_PASSWORD:-dualnet-internal}@redis-durable:6379
  DUALNET_VOLATILE_REDIS_URL: redis://:${REDIS_PASSWORD:-dualnet-internal}@redis-volatile:6379
  DUALNET_DATA_DIR: dualnet-data
  DUALNET_COMPOSE_URL: http://127.0.0.1:${DUALNET_PORT:-8000}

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
  # This alone builds the image, as engines refuse two builds of one tag at once. It never runs.
  image:
    <<: *image
    build:
      context: .
      dockerfile: deploy/Dockerfile
    user: dualnet
    scale: 0

  # Ray, both learners and the gateway share a container, as Ray stays on its loopback.
  dualnet:
    <<: *image
    command:
      - sh
      - -c
      - |
        restored=dualnet-data/restored-settings.toml
        if [ -f $$restored ]; then export DUALNET_CONFIG=$${DUALNET_CONFIG:-$$restored}; fi
        exec dualnet up
    user: dualnet
    working_dir: /home/dualnet
    restart: unless-stopped
    stop_grace_period: 2m
    shm_size: 512m
    networks: [default, stores]
    ports:
      - 127.0.0.1:${DUALNET_PORT:-8000}:8000
      - 127.0.0.1:${DUALNET_DASHBOARD_PORT:-8265}:8265
    volumes:
      - model:/home/dualnet
      - ray-dashboards:/var/lib/ray-dashboards
      - *zone-file
    env_file:
      - path: .env
        required: false
    environment:
      <<: *stores
      DUALNET_HOST: 0.0.0.0
      DUALNET_PORT: "8000"
      DUALNET_DASHBOARD_HOST: 0.0.0.0
      DUALNET_DASHBOARD_PORT: "8265"
      DUALNET_DASHBOARD_URL: http://127.0.0.1:${DUALNET_DASHBOARD_PORT:-8265}
      no_proxy: 127.0.0.1
      DUALNET_API_KEY: "${DUALNET_API_KEY:-}"
      # For the Ray dashboard's charts. The browser, and not Ray, loads the frames.
      RAY_PROMETHEUS_HOST: http://prometheus:9090
      RAY_GRAFANA_HOST: http://grafana:3000
      RAY_GRAFANA_IFRAME_HOST: http://127.0.0.1:${GRAFANA_PORT:-3000}
      RAY_METRICS_GRAFANA_DASHBOARD_OUTPUT_DIR: /var/lib/ray-dashboards
    depends_on: &after-stores
      image:
        condition: service_started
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

  # docker compose run --rm cli send photos
  cli:
    <<: [*image, *as-owner]
    profiles: [commands]
    volumes:
      - ${PWD:-.}:/here
      - *zone-file
    command: [--help]
    environment: *client
    depends_on: [image]

  # docker compose run --rm restore backup.zip
  # It works on a copy, as the service's user may not be allowed to read the file.
  restore:
    <<: *image
    profiles: [commands]
    user: root
    working_dir: /home/dualnet
    networks: [stores]
    volumes:
      - model:/home/dualnet
      - ${PWD:-.}:/here:ro
      - *zone-file
    entrypoint:
      - sh
      - -ec
      - |
        install -o dualnet -- "/here/$$1" /tmp/backup.zip
        shift
        exec setpriv --reuid dualnet --regid dualnet --clear-groups dualnet restore /tmp/backup.zip "$$@"
      - restore
    command: [backup.zip]
    environment:
      <<: *stores
      HOME: /home/dualnet
    depends_on: *after-stores

  # The facts about samples, and events. A write is on disk before it is acknowledged.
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
        hash-max-listpack-value 4096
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

  prometheus:
    profiles: [monitoring]
    image: prom/prometheus:v3.5.0
    user: nobody
    working_dir: /prometheus
    restart: unless-stopped
    # Its configuration cannot read a variable, so the key goes through a file.
    entrypoint: [sh, -c]
    command:
      - |
        umask 077
        printf %s "$$DUALNET_API_KEY" > /dev/shm/dualnet-api-key
        exec prometheus --config.file=/etc/prometheus/prometheus.yml --storage.tsdb.path=.
    environment:
      DUALNET_API_KEY: "${DUALNET_API_KEY:-}"
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090
    volumes:
      - metrics:/prometheus
      - ./deploy/prometheus:/etc/prometheus:ro
    healthcheck:
      test: [CMD, promtool, query, instant, "http://127.0.0.1:9090", up]

  # Anyone who reaches it can look, and nobody can log in.
  grafana:
    profiles: [monitoring]
    image: grafana/grafana:12.1.0
    user: "472" # grafana
    restart: unless-stopped
    depends_on: [dualnet, prometheus]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_ALLOW_EMBEDDING: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/dualnet.json
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - ray-dashboards:/var/lib/ray-dashboards:ro

  label-studio:
    profiles: [label-studio]
    image: heartexlabs/label-studio:1.23.0
    user: "1001" # The image's own.
    restart: unless-stopped
    ports:
      - 127.0.0.1:${LABEL_STUDIO_PORT:-8080}:8080
    volumes:
      - label-studio:/label-studio/data
    networks: [default, label-studio]
    environment:
      # From `dualnet label-studio-env 198.51.100.6`: it may call no other private address.
      SSRF_PROTECTION_ENABLED: "true"
      ML_BLOCK_LOCAL_IP: "true"
      USE_DEFAULT_BANNED_SUBNETS: "false"
      USER_ADDITIONAL_BANNED_SUBNETS: "\
        0.0.0.0/8,10.0.0.0/8,100.64.0.0/10,127.0.0.0/8,169.254.0.0/16,172.16.0.0/12,\
        192.0.0.0/24,192.0.2.0/24,192.88.99.0/24,192.168.0.0/16,198.18.0.0/15,198.51.100.0/30,\
        198.51.100.4/31,198.51.100.7/32,198.51.100.8/29,198.51.100.16/28,198.51.100.32/27,\
        198.51.100.64/26,198.51.100.128/25,203.0.113.0/24,224.0.0.0/3,::/3,2001::/23,\
        2001:db8::/32,2002::/16,4000::/2,8000::/1"
      COLLECT_ANALYTICS: "false"
      LATEST_VERSION_CHECK: "false"
      SENTRY_DSN: ""
      FRONTEND_SENTRY_DSN: ""

  # It starts again and again until Label Studio has the project, and .env has the token.
  label-studio-backend:
    <<: *image
    profiles: [label-studio]
    command: [dualnet, label-studio, --host, 0.0.0.0]
    user: dualnet
    restart: unless-stopped
    depends_on: [dualnet, label-studio]
    networks:
      default: {}
      label-studio:
        ipv4_address: 198.51.100.6
        # Label Studio sends no webhooks to a name that has no dot.
        aliases: [label-studio-backend.internal]
    volumes:
      - annotations-learned:/var/tmp
      - *zone-file
    environment:
      <<: *client
      LABEL_STUDIO_PROJECT_URL: http://label-studio:8080/projects/${LABEL_STUDIO_PROJECT:-1}
      LABEL_STUDIO_API_KEY: "${LABEL_STUDIO_API_KEY:-}"
      DUALNET_PROJECT: ${DUALNET_PROJECT:-default}

  camera:
    <<: [*image, *as-owner]
    profiles: [camera]
    command: [watch, cameras.toml]
    restart: unless-stopped
    volumes:
      - .:/here:ro
      - certificates:/var/tmp
      - *zone-file
    env_file:
      - path: cameras.env
        required: false
    depends_on:
      dualnet:
        condition: service_healthy
    environment: *client

networks:
  stores:
    internal: true
  # These addresses are reserved for examples, so they are on nobody's own network.
  label-studio:
    internal: true
    ipam:
      config:
        - subnet: 198.51.100.0/29

volumes:
  annotations-learned:
  certificates:
  label-studio:
  metrics:
  model:
  ray-dashboards:
  samples:
