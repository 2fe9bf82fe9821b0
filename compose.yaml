# The Procfile's processes, with PostgreSQL and Redis. Settings come from .env: see docs/operations.md.

x-waybill: &waybill
  build: .
  env_file: .env
  environment:
    DATABASE_URL: postgres://waybill:${POSTGRES_PASSWORD:?is not set}@postgres/waybill
    REDIS_URL: redis://redis/0
    AUDIT_CHECKPOINT_DIR: /checkpoints
    WAYBILL_DATA_DIR: /data
  volumes:
    - checkpoints:/checkpoints
  restart: unless-stopped
  stop_grace_period: 60s
  depends_on:
    release:
      condition: service_completed_successfully
    redis:
      condition: service_started

services:
  release:
    <<: *waybill
    command: waybill migrate
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *waybill
    command: gunicorn --config python:config.gunicorn
    ports:
      - 127.0.0.1:8000:8000 # for the TLS proxy on this machine
    healthcheck:
      test: [CMD, python, -c, "from urllib.request import urlopen; urlopen('http://127.0.0.1:8000/readyz')"]
      interval: 15s
      timeout: 10s

  commands:
    <<: *waybill
    command: celery --quiet --app config worker --queues commands --hostname commands@%h --concurrency 4

  mirror:
    <<: *waybill
    command: celery --quiet --app config worker --queues mirror --hostname mirror@%h --concurrency 4

  chores:
    <<: *waybill
    command: celery --quiet --app config worker --queues chores --hostname chores@%h --concurrency 4

  beat:
    <<: *waybill
    command: celery --quiet --app config beat

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: waybill
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, waybill]
      interval: 5s
      retries: 12
    restart: unless-stopped

  # It only wakes workers, so it keeps nothing.
  redis:
    image: redis:7
    command: [redis-server, --save, ""]
    restart: unless-stopped

volumes:
  checkpoints:
  postgres:
