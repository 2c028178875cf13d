# Three blind predators find one prey on a 5x5 grid
env:
  name: predator_prey
  level: easy
steps: 3e6
model:
  cell: gru
  memory: between
algo:
  games: 256
  epochs: 1
  minibatches: 8
  gamma: 0.95
  gae_lambda: 0.85
  team_reward: 1
  lr: 3e-3
  entropy: 0.015
evaluation:
  episodes: 10000
