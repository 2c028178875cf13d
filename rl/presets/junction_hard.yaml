# CommNet on the hard junction, at the paper's arrival rate
env:
  name: traffic_junction
  level: hard
  ramp_start: 0.02
  ramp_end: 0.2
steps: 3e6
algo:
  epochs: 1
  minibatches: 8
  gamma: 0.95
  gae_lambda: 0.8
  lr: 3e-3
  entropy: 0.02
  games: 256
  shaping: 0.1
evaluation:
  episodes: 10000
