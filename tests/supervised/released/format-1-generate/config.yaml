seed: 0
init_from: null
resources:
  runners: null
  learners: null
  gpus_per_learner: null
  cpus: 1
  autoscaling: false
  runner_resources: {}
  learner_resources: {}
  max_restarts: 3
  wait_seconds: null
wandb:
  project: null
  entity: null
  group: null
  name: null
  mode: null
  clips: 0
checkpoint:
  every_seconds: 60.0
  keep: 1
task: generate
data: tracks.csv
samples: 8
optim:
  name: adam
  batch: 4
  lr: 0.001
  schedule: cosine
  warmup: 0.02
  final_share: 0.0
  weight_decay: 0.0
  momentum: 0.9
  max_grad_norm: 1.0
validation:
  every: null
  samples: null
  patience: null
evaluation:
  samples: null
  batch: null
speed:
  precision: float32
  compile: auto
model:
  name: macro_vrnn
  design: relative
  width: 4
  memory: 4
  layers: 1
  latent: 4
  goal_width: 4
  goal_kind: cell
  places: true
  others: true
dataset:
  window: 6
  stride: 5
  held_out_stride: null
  every: 1
  frame_seconds: null
  clock: null
  field: auto
  test: []
  test_share: 0.2
  validation_share: 0.1
  seed: 0
  built_in: boids
  sequences: 3072
  max_gap: 2
  partial: false
  columns: {}
  decimal: null
goals:
  labels: stationary
  cell: 5.0
  speed: null
  window: 25
forecast:
  seen: 2
  rollouts: 2
  goals: {}
  play: null
  frames: null
  label: null
  temperature: 1.0
augment: none
crowd: 32
versions:
  huddle: 0.2.0
  python: 3.11.7
  ray: 2.61.0
  torch: 2.13.0+cpu
  numpy: 2.4.6
  numba: 0.68.1
  pettingzoo: 1.28.0
  gymnasium: 1.2.2
  wandb: 0.32.0
  data: sha256:4a4d26508742b247acebe0f0e80a4064
