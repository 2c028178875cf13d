# Three blind predators find one prey on a 5x5 grid
env:
  name: predator_prey
  level: easy
  explore_bonus: 0.03
  approach_bonus: 0.03
  clock_cost: 0.3
steps: 1.2e6
model:
  cell: gru
  memory: between
algo:
  optimiser: soap
  critic: central
  games: 256
  epochs: 1
  minibatches: 8
  gamma: 0.97
  gae_lambda: 0.6
  team_reward: 0.9
  shaping: 1
  lr: 5e-3
  entropy: 0.05
evaluation:
  episodes: 10000
