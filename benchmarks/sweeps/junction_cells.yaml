# Channel by cell on the medium junction. Symbols pay their sender only through the team's share of the reward.
name: junction-cells
command:
  [huddle, train, traffic_junction, steps=1e6, algo.epochs=1, algo.optimiser=soap, algo.team_reward=0.5,
   evaluation.episodes=10000, "${args}"]
method: grid
parameters:
  model.name: {values: [independent, fully_connected, discrete, commnet]}
  model.cell: {values: [mlp, rnn, lstm]}
  seed: {values: [1, 2, 3]}
