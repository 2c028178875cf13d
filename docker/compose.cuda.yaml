# Gives the learner a GPU:
#   docker compose -f docker/compose.yaml -f docker/compose.cuda.yaml up --build --detach
services:
  learner:
    image: huddle:cuda
    build:
      context: ..
      dockerfile: docker/Dockerfile
      target: cuda
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: 1
              capabilities: [gpu]
