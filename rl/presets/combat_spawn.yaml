# Five a side, each team starting within the paper's 5x5 square
env:
  name: combat
  win_bonus: 0
  mask_unseen: true
  spawn: 5
steps: 20e6
model:
  cell: gru
  memory: between
algo:
  critic: central
  games: 512
  epochs: 1
  minibatches: 4
  gamma: 0.99
  gae_lambda: 0.85
  shaping: 1
  lr: 3e-3
  entropy: 0.015
evaluation:
  episodes: 10000
