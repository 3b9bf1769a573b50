# A hub on PostgreSQL, on this machine's loopback. Put a proxy with TLS in front: see docs/operating.md.
services:
  hub:
    build: .
    restart: unless-stopped
    ports: ["127.0.0.1:8420:8420"]
    environment:
      BEESPACE_DATABASE: postgresql://beespace@database/beespace
      PGPASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
      BEESPACE_URL: ${BEESPACE_URL:-}
      BEESPACE_METRICS_TOKEN: ${BEESPACE_METRICS_TOKEN:-}
    depends_on:
      database:
        condition: service_healthy

  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: beespace
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?Set POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "beespace"]
      interval: 3s

volumes:
  database:
