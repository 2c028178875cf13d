# A recursive policy visits two goals in order, by calling its tasks for one goal
env:
  name: two_goals
steps: 2e6
model:
  name: recursive
  width: 50
  exchanges: 0
  task_input: ids
  call_prior: 0.3
algo:
  games: 512
  rollout: 16
  epochs: 2
  minibatches: 8
  gamma: 0.95
  gae_lambda: 0.8
  lr: 3e-3
  entropy: 0.06
evaluation:
  episodes: 20000
