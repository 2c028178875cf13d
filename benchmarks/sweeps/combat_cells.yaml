# Channel by cell in combat, with recurrent cells inside the exchange and plain messages, as in the paper.
name: combat-cells
command:
  [huddle, train, combat, steps=1e6, model.memory=within, model.egocentric=false,
   algo.critic=central, algo.team_reward=0, env.tactical_state=false, "${args}"]
method: grid
parameters:
  model.name: {values: [independent, fully_connected, discrete, commnet]}
  model.cell: {values: [mlp, rnn, lstm]}
  seed: {values: [1, 2, 3]}
