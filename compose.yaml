# The gateway on PostgreSQL. It reads gateway.json, and secrets from .env. See docs/gateway.md.
services:
  gateway:
    build: .
    command: ["serve", "--host", "0.0.0.0", "--workers", "2"]
    env_file: .env # Also the providers' keys, and POINTSMAN_ADMIN_TOKEN for the admin API.
    environment:
      POINTSMAN_CONFIG: /etc/pointsman/gateway.json
      POINTSMAN_GATEWAY_DB: postgresql://pointsman@database/pointsman
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
      POINTSMAN_VAULT_KEY: ${POINTSMAN_VAULT_KEY:?set it in .env}
    volumes:
      - type: bind
        source: ./gateway.json
        target: /etc/pointsman/gateway.json
        read_only: true
    ports:
      - "127.0.0.1:7469:7469" # Keys travel in headers, so publish it through a proxy that adds TLS.
    depends_on:
      database:
        condition: service_healthy
    stop_grace_period: 130s # Calls under way get two minutes to finish.
    restart: unless-stopped

  database:
    image: postgres:17
    environment:
      POSTGRES_USER: pointsman
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "pointsman"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  database:
