# Ten predators find one prey on a 20x20 grid
env:
  name: predator_prey
  level: hard
  explore_bonus: 0.03
  approach_bonus: 0.03
  clock_cost: 0.15
steps: 5e6
model:
  cell: gru
  memory: between
algo:
  optimiser: soap
  critic: central
  games: 256
  epochs: 1
  minibatches: 8
  gamma: 0.98
  gae_lambda: 0.7
  team_reward: 0.7
  shaping: 1
  lr: 5e-3
  entropy: 0.03
evaluation:
  episodes: 10000
