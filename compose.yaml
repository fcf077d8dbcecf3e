# Two replicas with one memory, on ports 8484 and 8485. Set the variables below, then:
#   docker compose up --build
x-replica: &replica
  build: .
  restart: unless-stopped
  stop_grace_period: 5m  # as long as limits.drain
  depends_on:
    postgres: {condition: service_healthy}
  environment:
    SPIRITLEVEL_DATABASE: postgresql://spiritlevel@postgres/spiritlevel
    PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    SPIRITLEVEL_KEY: ${SPIRITLEVEL_KEY:?choose the key that applications will send}
    SPIRITLEVEL_ADMIN_TOKEN: ${SPIRITLEVEL_ADMIN_TOKEN:?choose a token for /admin}
    OPENAI_API_KEY: ${OPENAI_API_KEY:?set it, or name another provider's key here}

services:
  replica-1:
    <<: *replica
    ports: ["127.0.0.1:8484:8484"]
  replica-2:
    <<: *replica
    ports: ["127.0.0.1:8485:8484"]
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: spiritlevel
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["record:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=spiritlevel"]
      interval: 2s
      retries: 30

volumes:
  record:
