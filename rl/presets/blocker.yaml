# The variational policy on a one-step game that only shared randomness wins
env:
  name: blocker
model:
  name: variational
  activation: tanh
  kl_weight: 0.1
steps: 98304
algo:
  games: 32
  rollout: 16
  epochs: 2
  minibatches: 1
  lr: 1e-2
  entropy: 0.01
evaluation:
  episodes: 100
