# No messages, symbols, vectors and local vectors on the hard junction, with the RNN cell.
name: junction-hard
command:
  [huddle, train, junction_hard, steps=1e6, algo.optimiser=soap, algo.team_reward=0.5, model.cell=rnn, "${args}"]
method: grid
parameters:
  model:
    values: [{name: independent}, {name: discrete}, {name: commnet}, {name: commnet, channel: local}]
  seed: {values: [1, 2, 3]}
