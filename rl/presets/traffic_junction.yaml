# CommNet on the medium junction: the paper's main table
env:
  name: traffic_junction
  level: medium
  ramp_start: 0.02
  ramp_end: 0.2
steps: 3e6
algo:
  epochs: 2
  minibatches: 8
  gamma: 0.95
  gae_lambda: 0.8
  lr: 3e-3
  entropy: 0.01
evaluation:
  episodes: 4000
