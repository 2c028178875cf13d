# Five agents from a pool of 500 learn to pull five different levers
env:
  name: levers
steps: 16e6
model:
  logit_scale: 10
algo:
  games: 1024
  rollout: 8
  epochs: 1
  minibatches: 2
  shaping: 4
  lr: 1e-2
  entropy: 0.1
evaluation:
  episodes: 10000
