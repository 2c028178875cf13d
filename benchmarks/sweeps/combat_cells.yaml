# Channel by cell in combat, with the recurrent cells inside the exchange, as in the paper.
name: combat-cells
command: [huddle, train, combat, steps=1e6, model.memory=within, "${args}"]
method: grid
parameters:
  model.name: {values: [independent, fully_connected, discrete, commnet]}
  model.cell: {values: [mlp, rnn, lstm]}
  seed: {values: [1, 2, 3]}
