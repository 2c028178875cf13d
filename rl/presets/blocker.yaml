# The variational policy on a one-step game that only shared randomness wins
env:
  name: blocker
steps: 98304
model:
  name: variational
  width: 32
  exchanges: 0
  activation: tanh
  latent_size: 32
  logit_scale: 3  # the latent then reaches all four actions from the start, and none dies out
algo:
  games: 32
  rollout: 16
  epochs: 2
  minibatches: 1
  lr: 3e-2
evaluation:
  episodes: 100
