# `docker compose up` runs a swarm. Settings go in .env; docs/guides/deploy.md explains the rest.

x-confined: &confined
  image: ${COMPOSE_PROJECT_NAME}-swarm
  pull_policy: never
  user: ${WAGGLE_USER:-1000:1000}
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  pids_limit: 4096

x-role: &role
  <<: *confined
  depends_on:
    nats: {condition: service_healthy}
  healthcheck: &healthcheck
    test: [CMD, healthy, "${WAGGLE_PORT:-8377}"]
    interval: 5s
    timeout: 10s
    retries: 5
    start_period: 60s

x-settings: &settings
  WAGGLE_NATS: nats://nats:4222
  WAGGLE_NATS_CREDS: /keys/role.creds
  WAGGLE_BIND: 0.0.0.0
  WAGGLE_PORT: ${WAGGLE_PORT:-8377}
  WAGGLE_LOCKS: /locks

services:
  # Makes a key for each role, hands the folders to the user, and exits. It alone is root, to change their owner.
  set-up:
    <<: *confined
    build:
      context: .
      args:
        BASE: ${WAGGLE_BASE:-debian:13-slim}
    pull_policy: build
    user: "0:0"
    cap_add: [CHOWN, DAC_OVERRIDE]
    network_mode: none
    mem_limit: 256m
    entrypoint: [set-up, "${WAGGLE_USER:-1000:1000}"]
    tmpfs: [/tmp]
    volumes:
      - ./compose.yaml:/shared/compose.yaml:ro
      - ./.waggle:/shared/runs
      - store:/shared/store
      - locks:/shared/locks
      - nats-keys:/shared/keys/nats
      - coordinator-keys:/shared/keys/coordinator
      - worker-keys:/shared/keys/worker
      - verifier-keys:/shared/keys/verifier

  nats:
    <<: *confined
    depends_on:
      set-up: {condition: service_completed_successfully}
    entrypoint: [nats-server, --config, /etc/waggle/nats.conf]
    command: [--store_dir=/store]
    restart: unless-stopped
    mem_limit: 2g
    healthcheck:
      <<: *healthcheck
      test: [CMD, healthy, "8222"]
      interval: 2s
    networks: [inside]
    volumes:
      - store:/store
      - nats-keys:/etc/waggle/keys:ro

  coordinator:
    <<: *role
    # So it is the first to be stopped, and a verifier is still there to seal its champion.
    depends_on:
      nats: {condition: service_healthy}
      verifier: {condition: service_started}
    command: [run, /task]
    stop_grace_period: 2m
    mem_limit: 4g
    environment:
      <<: *settings
      WAGGLE_TIME:
      WAGGLE_GRACE:
      WAGGLE_GROUPS:
      WAGGLE_GROUP_SIZE:
      WAGGLE_MAX_EVALUATIONS:
      WAGGLE_TARGET:
      WAGGLE_RUN_SEED:
      WAGGLE_MODEL:
      WAGGLE_REDUCER_MODEL:
      WAGGLE_ADVISOR_MODEL:
      WAGGLE_LEAD_MODEL:
      WAGGLE_ARCHIVE:
      WAGGLE_SHIFT_EFFORT:
      WAGGLE_HARNESS:
      WAGGLE_BASE_URL:
      WAGGLE_PRICE:
      WAGGLE_BUDGET:
    ports: ["127.0.0.1:${WAGGLE_PORT:-8377}:${WAGGLE_PORT:-8377}"]
    networks: [inside, outside]
    volumes:
      - type: bind
        source: ${WAGGLE_TASK:-./tasks/bundled/circles}
        target: /task
        read_only: true
        bind: {create_host_path: false}
      - ./.waggle:/work/.waggle
      - coordinator-keys:/keys:ro
      - locks:/locks
      - /tmp

  worker:
    <<: *role
    command: [serve, worker]
    restart: unless-stopped
    stop_grace_period: 130s
    mem_limit: ${WAGGLE_WORKER_MEMORY:-4g}
    environment:
      <<: *settings
      ANTHROPIC_API_KEY:
      OPENAI_API_KEY:
      GOOGLE_API_KEY:
      GEMINI_API_KEY:
      OPENROUTER_API_KEY:
      AZURE_OPENAI_API_KEY:
      AZURE_OPENAI_ENDPOINT:
      WAGGLE_AGENTS_API_KEY:
      WAGGLE_AGENTS_HEADERS:
      WAGGLE_AGENTS_QUERY:
      WAGGLE_LEAD_API_KEY:
      GITHUB_TOKEN:
    extra_hosts: ["host.docker.internal:host-gateway"]
    networks: [inside, outside]
    volumes:
      - worker-keys:/keys:ro
      - locks:/locks
      - /tmp

  verifier:
    <<: *role
    command: [serve, verifier]
    restart: unless-stopped
    stop_grace_period: 130s
    mem_limit: ${WAGGLE_VERIFIER_MEMORY:-8g}
    environment: *settings
    networks: [inside]
    volumes:
      - verifier-keys:/keys:ro
      - locks:/locks
      - /tmp

  prometheus:
    <<: &monitoring
      profiles: [monitoring]
      restart: unless-stopped
      cap_drop: [ALL]
      security_opt: ["no-new-privileges:true"]
      mem_limit: 1g
      networks: [inside, outside]
    image: prom/prometheus:v3.5.0
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:9090/-/healthy"]
    ports: ["127.0.0.1:9090:9090"]
    configs:
      - {source: prometheus, target: /etc/prometheus/prometheus.yml}

  grafana:
    <<: *monitoring
    image: grafana/grafana:12.1.0
    environment:
      # Anyone on this machine can look, and there is no account to log in to.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/waggle.json
    healthcheck:
      <<: *healthcheck
      test: [CMD, wget, -q, --spider, "http://127.0.0.1:3000/api/health"]
    ports: ["127.0.0.1:3000:3000"]
    volumes: ["./waggle/web/grafana.json:/etc/grafana/waggle.json:ro"]
    configs:
      - {source: grafana, target: /etc/grafana/provisioning/datasources/prometheus.yaml}

configs:
  prometheus:
    content: |
      global: {scrape_interval: 5s}
      scrape_configs:
        - job_name: waggle
          dns_sd_configs:
            - {names: [coordinator, worker, verifier], type: A, port: ${WAGGLE_PORT:-8377}, refresh_interval: 5s}
  grafana:
    content: |
      apiVersion: 1
      datasources:
        - {name: Prometheus, type: prometheus, access: proxy, url: "http://prometheus:9090", isDefault: true}

networks:
  inside: {internal: true}
  outside:

volumes:
  store:
  locks:
  nats-keys:
  coordinator-keys:
  worker-keys:
  verifier-keys:
