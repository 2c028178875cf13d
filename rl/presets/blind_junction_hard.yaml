# Cars with no vision, under IC3Net's rules, on the hard junction
env:
  name: traffic_junction
  level: hard
  rules: ic3net
  ramp_start: 0.02
  ramp_end: 0.2
steps: 5e6
model:
  exchanges: 3
algo:
  optimiser: soap
  epochs: 1
  minibatches: 8
  gamma: 0.8
  gae_lambda: 0.8
  lr: 3e-3
  entropy: 0.2
  clip: 0.1
  shaping: 0.05
evaluation:
  episodes: 10000
