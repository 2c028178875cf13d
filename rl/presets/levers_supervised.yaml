# The lever game, taught by labels: each agent pulls the lever of its id's rank
env:
  name: levers
steps: 6e6
model:
  exchanges: 4
algo:
  name: supervised
  games: 1024
  rollout: 8
  epochs: 1
  minibatches: 2
  lr: 1e-2
evaluation:
  episodes: 10000
