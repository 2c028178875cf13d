# A Ray cluster on one machine:
#   export RAY_AUTH_TOKEN=$(openssl rand -hex 32)
#   docker compose -f docker/compose.yaml up --build --detach --scale runner=3
#   huddle submit --wait -- train traffic_junction --out /shared/runs/first
x-node: &node
  image: huddle:cpu
  init: true
  restart: unless-stopped
  shm_size: 2gb
  environment:
    RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?set it to a long random text}
    WANDB_API_KEY: ${WANDB_API_KEY:-}
  volumes:
    - shared:/shared

services:
  head:
    <<: *node
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: cpu
    command: ray start --block --head --num-cpus=0 --dashboard-host=0.0.0.0 --object-store-memory=1000000000
    ports:
      - 127.0.0.1:8265:8265
    healthcheck:
      test: wget --quiet --output-document=- http://127.0.0.1:8265/api/gcs_healthz
      interval: 5s
      retries: 24

  learner:
    <<: *node
    command: >-
      ray start --block --address=head:6379 --num-cpus=${LEARNER_CPUS:-2}
      --resources='{"huddle_learner": 1}' --object-store-memory=1000000000
    depends_on: &after-head
      head:
        condition: service_healthy

  runner:
    <<: *node
    command: >-
      ray start --block --address=head:6379 --num-cpus=${RUNNER_CPUS:-2}
      --resources='{"huddle_runner": 1}' --object-store-memory=1000000000
    depends_on: *after-head

volumes:
  shared:
