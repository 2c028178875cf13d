# Five agents from a pool of 500 learn to pull five different levers
env:
  name: levers
steps: 5e6
model:
  logit_scale: 5
  exchanges: 4
algo:
  games: 1024
  rollout: 8
  epochs: 1
  minibatches: 2
  shaping: 4
  lr: 4e-3
  entropy: 0.05
evaluation:
  episodes: 10000
