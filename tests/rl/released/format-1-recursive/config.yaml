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
checkpoint:
  every_seconds: 60.0
  keep: 3
env:
  name: two_goals
  wrappers: []
  side: 2
steps: 48
model:
  name: recursive
  cell: mlp
  width: 4
  layers: 1
  exchanges: 0
  head_layers: 0
  activation: relu
  channel: mean
  range: 5.0
  max_neighbours: 16
  talk: false
  separate_critic: false
  share_weights: true
  agent_heads: false
  agent_ids: false
  logit_scale: 1.0
  latent_size: 8
  latent_steps: 1
  kl_weight: 0.001
  goals: 8
  goal_steps: 4
  task_input: words
  call_depth: 2
  call_steps: 3
  call_prior: 0.3
  call_bonus: 0.02
  call_bonus_per: step
  call_bonus_start: 0.2
  call_bonus_end: 0.6
  fine_tune: true
  options: {}
algo:
  name: ppo
  critic: local
  games: 2
  rollout: 8
  sequence: null
  epochs: 4
  minibatches: 2
  gamma: 0.95
  gae_lambda: 0.8
  team_reward: 0.0
  clip: 0.2
  lr: 0.02
  lr_final: 0.0
  entropy: 0.06
  entropy_final: 0.0
  value_weight: 0.5
  max_grad_norm: 0.5
teams: {}
speed:
  precision: auto
  compile: auto
evaluation:
  episodes: 20
  max_steps: 10000
versions:
  huddle: 0.1.0
  python: 3.11.7
  ray: 2.61.0
  torch: 2.13.0+cpu
  numpy: 2.4.6
  numba: 0.68.1
  pettingzoo: 1.28.0
  gymnasium: 1.2.2
  wandb: 0.32.0
  game: huddle 0.1.0
