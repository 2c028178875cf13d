# Five agents from a pool of 500 learn to pull five different levers
env:
  name: levers
steps: 6e6
algo:
  games: 512
  rollout: 8
  epochs: 1
  minibatches: 4
  lr: 5e-3
  entropy: 0.05
  shaping: 4
evaluation:
  episodes: 10000
