# Five a side, with 5x5 vision for both teams
env:
  name: combat
  mask_unseen: true
  tactical_state: true
  win_bonus: 0.5
  wound_cost: 0.03
  together_bonus: 0.15
  vision: 2
steps: 6e6
model:
  cell: gru
  memory: between
  egocentric: true
algo:
  optimiser: soap
  critic: team
  team_reward: 1
  games: 256
  epochs: 1
  minibatches: 8
  gamma: 0.99
  gae_lambda: 0.6
  shaping: 1
  lr: 6e-3
  entropy: 0.04
evaluation:
  episodes: 10000
