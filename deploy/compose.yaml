# Untested: it has never been started. Settings go in a file named .env beside it.
name: evalsite

x-evalsite: &evalsite
  build: {context: .., dockerfile: deploy/Dockerfile}
  env_file: .env
  environment:
    DATABASE_URL: postgresql://evalsite:${POSTGRES_PASSWORD:?Set it in .env, in letters and digits}@database/evalsite
  # The generated keys, which the web server and the workers must share.
  volumes: [data:/data]
  init: true
  restart: unless-stopped
  stop_grace_period: 30s

services:
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: evalsite
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [database:/var/lib/postgresql/data]
    healthcheck: {test: pg_isready -h 127.0.0.1 -U evalsite, interval: 2s, retries: 30}
    restart: unless-stopped
  web:
    <<: *evalsite
    command: evalsite serve --host 0.0.0.0 --no-worker
    ports: ["127.0.0.1:8000:8000"]
    depends_on: {database: {condition: service_healthy}}
  worker:
    <<: *evalsite
    command: evalsite worker
    depends_on: {database: {condition: service_healthy}}

volumes:
  data:
  database:
