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
task: clone
data: episodes.npz
samples: 8
optim:
  name: adam
  batch: 4
  lr: 0.005
  schedule: cosine
  warmup: 0.02
  final_share: 0.0
  weight_decay: 0.01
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
env:
  name: two_goals
  wrappers: []
  side: 2
  max_steps: 4
model:
  name: commnet
  cell: mlp
  width: 4
  layers: 1
  exchanges: null
  memory: within
  head_layers: 0
  activation: relu
  channel: mean
  range: 5.0
  max_neighbours: 16
  symbols: 10
  key_size: 16
  attention_heads: 1
  talk: false
  separate_critic: false
  share_weights: true
  agent_heads: false
  agent_ids: false
  logit_scale: 0.01
  latent_size: 8
  latent_steps: 1
  kl_weight: 0.001
  goals: 8
  goal_steps: 4
  task_input: words
  call_depth: 1
  call_steps: 15
  call_prior: 0.1
  call_bonus: 0.02
  call_bonus_per: step
  call_bonus_start: 0.2
  call_bonus_end: 0.6
  fine_tune: true
  options: {}
teams: {}
algo:
  critic: local
  gamma: 0.9
  team_reward: 0.0
imitation:
  sequence: 1
  burn_in: 0
  draws: 4
  value_weight: 0.1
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
  data: sha256:1dd392d464bd36387ad8a9336072ca56
