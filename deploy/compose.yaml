# deploy/make-secrets deploy/.env
# docker compose -f deploy/compose.yaml up --build --detach --scale extract=2 --scale search=2
name: lookalike

x-confined: &confined
  restart: unless-stopped
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]
  logging:
    driver: local

x-settings: &settings
  LOOKALIKE_REDIS_URL: redis://:${REDIS_PASSWORD:?run deploy/make-secrets}@redis:6379/0
  LOOKALIKE_BROKER_URL: redis://:${BROKER_PASSWORD:?run deploy/make-secrets}@broker:6379/0
  LOOKALIKE_S3_ENDPOINT: http://objects:8333
  LOOKALIKE_S3_ACCESS_KEY: ${S3_ACCESS_KEY:?run deploy/make-secrets}
  LOOKALIKE_S3_SECRET_KEY: ${S3_SECRET_KEY:?run deploy/make-secrets}

# Every part waits for its servers by itself, so none has `depends_on` for the start. It is here
# for the stop, in which the servers must outlast those who write to them.
x-part: &part
  <<: *confined
  image: lookalike
  pull_policy: never
  environment: *settings
  depends_on: [redis, broker, objects]
  stop_grace_period: 60s

x-worker: &worker
  <<: *part
  volumes: [models:/var/lib/lookalike/models]
  healthcheck:
    test: [CMD, sh, -c, 'find "$$LOOKALIKE_HOME/heartbeat" -newermt "-15 seconds" | grep -q .']
    interval: 10s
    start_period: 120s

x-redis: &redis
  <<: *confined
  image: redis:8.8
  user: redis
  working_dir: /data
  entrypoint: [sh, -c]
  healthcheck:
    test: [CMD, sh, -c, redis-cli ping | grep -q PONG]
    interval: 10s
    start_period: 300s

services:
  gateway:
    <<: *part
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [gateway, --host, 0.0.0.0]
    environment:
      <<: *settings
      LOOKALIKE_ADMIN_KEY: ${LOOKALIKE_ADMIN_KEY:?run deploy/make-secrets}
    ports: ["${LISTEN:-127.0.0.1:8470}:8470"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen("http://127.0.0.1:8470/healthz")
      interval: 10s
      start_period: 60s

  extract:
    <<: *worker
    command: [worker, extract, --concurrency, "2"]

  cluster:
    <<: *worker
    command: [worker, cluster]

  train:
    <<: *worker
    command: [worker, train]

  search:
    <<: *worker
    command: [worker, search, --concurrency, "2"]

  # Redis reads its settings from standard input, which keeps the password off the command line.
  redis:
    <<: *redis
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run deploy/make-secrets}
      MAXMEMORY: ${REDIS_MAXMEMORY:-4gb}
    command:
      - |
        exec redis-server - <<END
        requirepass $$REDISCLI_AUTH
        maxmemory $$MAXMEMORY
        maxmemory-policy noeviction
        appendonly yes
        appendfsync always
        save ""
        END
    volumes: [redis:/data]

  broker:
    <<: *redis
    environment:
      REDISCLI_AUTH: ${BROKER_PASSWORD:?run deploy/make-secrets}
    command:
      - |
        exec redis-server - <<END
        requirepass $$REDISCLI_AUTH
        save ""
        END

  # SeaweedFS; docs/deployment.md says why. Its master, volume and filer ports ask for no password,
  # so they stay on the container's loopback.
  objects:
    <<: *confined
    image: chrislusf/seaweedfs:4.47
    user: "1000:1000"
    working_dir: /data
    entrypoint: [sh, -c]
    command:
      - |
        # Every write is synced: the objects' bytes by a rule, and their names by a file attribute.
        mkdir -p filerldb2 && chattr -R +S filerldb2 || echo "Names are not synced on this disk."
        until echo "fs.configure -locationPrefix=/buckets/ -fsync -apply" |
          weed shell -master=127.0.0.1:9333 2>/dev/null | grep -q '"fsync": *true'; do sleep 1; done &
        exec weed -logtostderr=true server -dir=. -ip=127.0.0.1 -ip.bind=127.0.0.1 \
          -master.telemetry=false -master.volumeSizeLimitMB=256 \
          -volume.max=0 -volume.preStopSeconds=0 \
          -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0 -s3.port.lance=0
    environment:
      AWS_ACCESS_KEY_ID: ${S3_ACCESS_KEY:?run deploy/make-secrets}
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET_KEY:?run deploy/make-secrets}
    volumes: [objects:/data]
    tmpfs: [/tmp]
    stop_grace_period: 60s

volumes:
  models:
  redis:
  objects:
