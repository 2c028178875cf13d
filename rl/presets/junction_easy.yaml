# CommNet on the easy junction
env:
  name: traffic_junction
  level: easy
  ramp_start: 0.02
  ramp_end: 0.2
steps: 1e6
algo:
  epochs: 1
  minibatches: 8
  gamma: 0.95
  gae_lambda: 0.8
  lr: 3e-3
  entropy: 0.01
evaluation:
  episodes: 10000
