# CommNet on the medium junction: the paper's main table
env:
  name: traffic_junction
  level: medium
steps: 6e6
algo:
  games: 256
  rollout: 32
  epochs: 2
  minibatches: 8
  gamma: 0.9
  gae_lambda: 0.8
  lr: 2e-3
  entropy: 0.05
evaluation:
  episodes: 4000
