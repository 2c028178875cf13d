# Ten predators find one prey on a 20x20 grid
env:
  name: predator_prey
  level: hard
steps: 14e6
model:
  cell: gru
  memory: between
algo:
  games: 512
  epochs: 1
  minibatches: 8
  gamma: 0.97
  gae_lambda: 0.85
  team_reward: 0.8
  shaping: 0.3
  lr: 5e-3
  entropy: 0.05
evaluation:
  episodes: 10000
