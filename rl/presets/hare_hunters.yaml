# The variational policy catches 10 hares with 10 hunters on a 30x30 grid, within 60 steps
env:
  name: hare_hunters
model:
  name: variational
  exchanges: 1
steps: 8e5
algo:
  games: 256
  rollout: 32
  epochs: 1
  minibatches: 8
  gamma: 0.97
  gae_lambda: 0.9
  lr: 3e-3
  entropy: 0.005
evaluation:
  episodes: 2000
