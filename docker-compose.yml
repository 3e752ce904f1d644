# Set POSTGRES_PASSWORD and FEWLABEL_TOKEN first, in the environment or in .env. See docs/deployment.md.
name: fewlabel

x-environment: &environment
  FEWLABEL_DATABASE_URL: postgresql://fewlabel@postgres/fewlabel
  FEWLABEL_BROKER_URL: redis://redis:6379/0
  # Apart from the URL, so that the password may hold any character.
  PGPASSWORD: ${POSTGRES_PASSWORD:?choose a database password}
  # Passed on if set. The rest of the settings name places, which this file and the image decide.
  FEWLABEL_STORAGE_URL:
  FEWLABEL_CACHE_GB:
  FEWLABEL_LEASE_SECONDS:
  FEWLABEL_CHECKPOINT_SECONDS:
  FEWLABEL_STALL_SECONDS:
  AWS_ENDPOINT_URL:
  AWS_ENDPOINT_URL_S3:
  AWS_REGION:
  AWS_DEFAULT_REGION:
  AWS_ACCESS_KEY_ID:
  AWS_SECRET_ACCESS_KEY:
  AWS_SESSION_TOKEN:
  HF_ENDPOINT:
  HF_TOKEN:
  HF_HUB_OFFLINE:
  OMP_NUM_THREADS:

x-fewlabel: &fewlabel
  build: .
  init: true
  restart: unless-stopped
  environment: *environment
  volumes:
    - data:/data

x-worker: &worker
  <<: *fewlabel
  stop_grace_period: 30s
  healthcheck:
    test: [CMD, fewlabel, worker, --check]
    start_period: 60s
  depends_on:
    api:
      condition: service_healthy

services:
  api:
    <<: *fewlabel
    command: [api, --host, 0.0.0.0]
    environment:
      <<: *environment
      FEWLABEL_TOKEN: ${FEWLABEL_TOKEN:?choose an API token}
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        # Never through the proxy that Docker may set for its containers.
        - from urllib.request import *; build_opener(ProxyHandler({})).open('http://127.0.0.1:8000/readyz')
      interval: 5s
      start_period: 60s
    depends_on:
      postgres:
        condition: service_healthy
      redis:
        condition: service_healthy

  worker:
    <<: *worker
    command: [worker, --device, cpu]

  # So that one long upload or prediction does not hold up the others.
  quick-worker:
    <<: *worker
    command: [worker, --device, cpu, --no-training]

  # Put COMPOSE_PROFILES=gpu in .env, so that `down` stops it as well as `up` starts it.
  gpu-worker:
    <<: *worker
    command: [worker, --device, cuda]
    profiles: [gpu]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fewlabel
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a database password}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fewlabel]
      interval: 5s

  redis:
    image: redis:7
    restart: unless-stopped
    # It only carries wake-ups, so it keeps nothing.
    command: [redis-server, --save, ""]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s

volumes:
  data:
  postgres:
