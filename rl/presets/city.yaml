# Cars with local messages in a grid of crossings; env.n_agents sets the city's size
env:
  name: traffic_junction
  level: city
  ramp_start: 0.02
  ramp_end: 0.2
steps: 1e6
model:
  channel: local
algo:
  epochs: 2
  minibatches: 8
  gamma: 0.95
  gae_lambda: 0.8
  lr: 3e-3
