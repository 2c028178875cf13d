# A recursive policy learns to grab three resources and to make four tools of them
env:
  name: crafting
steps: 14e6
model:
  name: recursive
  width: 128
  exchanges: 0
  task_input: ids
  call_prior: 0.3
  fine_tune: false
algo:
  games: 1024
  rollout: 16
  epochs: 2
  minibatches: 8
  gamma: 0.95
  gae_lambda: 0.8
  lr: 3e-3
  entropy: 0.06
  entropy_final: 0.02
evaluation:
  episodes: 14000
