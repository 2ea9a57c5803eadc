# Baton's four services on PostgreSQL. See docs/deployment.md.
#
#   docker compose up                              with a provider key in .env (see .env.example)
#   docker compose --profile demo up               without any key, on a stand-in model
#   docker compose up --scale subagent-runner=4
#
# A variable without a value below is passed on from .env, so each service gets only the secrets listed for it.

x-build: &build
  context: .
  dockerfile: deploy/Dockerfile
  target: baton
  args:
    RUST_IMAGE:
    DEBIAN_IMAGE:
    PREBUILT:

x-confined: &confined
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *confined
  build: *build
  restart: unless-stopped
  depends_on:
    session-registry: { condition: service_healthy }
  healthcheck:
    test: [CMD, baton, health]
    interval: 3s
    timeout: 3s
    start_period: 60s
  logging:
    driver: json-file
    options: { max-size: 20m, max-file: "3" }

x-environment: &environment
  BATON_CONFIG: /etc/baton/baton.json
  BATON_REGISTRY: http://session-registry:18789
  OTEL_EXPORTER_OTLP_ENDPOINT:
  OTEL_EXPORTER_OTLP_PROTOCOL:
  RUST_LOG:

x-provider-keys: &provider-keys
  ANTHROPIC_API_KEY:
  OPENAI_API_KEY:
  MINIMAX_API_KEY:
  OPENROUTER_API_KEY:
  GEMINI_API_KEY:
  DEEPSEEK_API_KEY:
  XAI_API_KEY:
  MOONSHOT_API_KEY:
  KIMI_API_KEY:
  ZAI_API_KEY:
  QWEN_API_KEY:
  GROQ_API_KEY:
  MISTRAL_API_KEY:
  NVIDIA_API_KEY:
  TOGETHER_API_KEY:

services:
  gateway:
    <<: *service
    command: [serve, gateway]
    environment:
      <<: *environment
      BATON_GATEWAY_TOKEN:
      BATON_CLUSTER_TOKEN:
    ports: ["127.0.0.1:${BATON_PORT:-18789}:18789"]
    volumes:
      - ./deploy/compose:/etc/baton:ro
      - providers:/run/baton/providers:ro
      - cluster-token:/run/baton/cluster:ro
      - gateway:/var/lib/baton

  session-registry:
    <<: *service
    command: [serve, session-registry]
    depends_on:
      postgres: { condition: service_healthy }
      setup: { condition: service_completed_successfully }
    environment:
      <<: *environment
      BATON_DATABASE_URL: postgres://baton@postgres/baton
      PGPASSWORD: ${POSTGRES_PASSWORD:-}
      BATON_CLUSTER_TOKEN:
      BATON_RUNNER_TOKEN:
    networks: [default, database]
    volumes:
      - ./deploy/compose:/etc/baton:ro
      - providers:/run/baton/providers:ro
      - cluster-token:/run/baton/cluster:ro
      - runner-token:/run/baton/runner:ro
      - database-password:/run/baton/database:ro

  subagent-runner:
    <<: *service
    command: [serve, subagent-runner]
    environment:
      <<: [*environment, *provider-keys]
      BATON_RUNNER_TOKEN:
      BATON_RUNNER_SLOTS: ${BATON_RUNNER_SLOTS:-256}
    # A runner that is stopped lets its commands finish, which have 300 s by default.
    stop_grace_period: 330s
    tmpfs: ["/tmp:exec,size=1g", "/home/baton:exec,size=1g,uid=10001,gid=10001"]
    volumes:
      - ./deploy/compose:/etc/baton:ro
      - providers:/run/baton/providers:ro
      - runner-token:/run/baton/runner:ro
      - workspaces:/var/lib/baton

  channel-adapter:
    <<: *service
    command: [serve, channel-adapter]
    environment:
      <<: *environment
      BATON_CLUSTER_TOKEN:
      TELEGRAM_BOT_TOKEN:
      DISCORD_BOT_TOKEN:
    volumes:
      - ./deploy/compose:/etc/baton:ro
      - providers:/run/baton/providers:ro
      - cluster-token:/run/baton/cluster:ro

  postgres:
    image: ${POSTGRES_IMAGE:-postgres:17-bookworm}
    restart: unless-stopped
    depends_on:
      setup: { condition: service_completed_successfully }
    environment:
      POSTGRES_USER: baton
      # The image wants one for a new volume. It is replaced before the server counts as healthy and is first called.
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-replaced-at-start}
    networks: [database]
    shm_size: 256m
    healthcheck:
      # Over TCP, because the server that creates the database at first start listens only on a socket. Then it sets
      # the password, once for each start or change. The socket needs none, so no volume is ever locked out.
      test:
        - CMD-SHELL
        - >-
          pg_isready --host=127.0.0.1 --username=baton && cd /run/baton/database &&
          { cmp --silent password.sql /dev/shm/password.sql ||
          { psql --username=baton --set=ON_ERROR_STOP=1 --file=password.sql && cp password.sql /dev/shm; }; }
      interval: 3s
      start_period: 60s
    volumes:
      - database:/var/lib/postgresql/data
      - database-password:/run/baton/database:ro

  # Draws the secrets that .env leaves unset, notes which providers have a key, and exits.
  setup:
    <<: *confined
    build: *build
    entrypoint: [baton-compose-setup]
    environment:
      <<: *provider-keys
      POSTGRES_PASSWORD:
    network_mode: none
    volumes:
      - providers:/run/baton/providers
      - cluster-token:/run/baton/cluster
      - runner-token:/run/baton/runner
      - database-password:/run/baton/database

  demo-model:
    <<: *confined
    profiles: [demo]
    build:
      <<: *build
      target: demo-model
    command: ["0.0.0.0:8080"]
    restart: unless-stopped

networks:
  database: { internal: true }

volumes:
  database:
  database-password:
  workspaces:
  gateway:
  providers:
  cluster-token:
  runner-token:
