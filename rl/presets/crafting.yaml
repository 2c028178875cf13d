# A recursive policy learns to grab three resources and to make four tools of them
env:
  name: crafting
steps: 8e6
model:
  name: recursive
  width: 50
  exchanges: 0
  task_input: ids
algo:
  games: 512
  rollout: 16
  epochs: 2
  minibatches: 8
  gamma: 0.95
  gae_lambda: 0.8
  lr: 3e-3
  entropy: 0.02
evaluation:
  episodes: 14000
