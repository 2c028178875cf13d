# The lever game, by reinforcement and with labels, with and without messages.
name: levers
command: [huddle, train, "${args}"]
method: grid
parameters:
  preset: {values: [levers, levers_supervised]}
  model.name: {values: [independent, commnet]}
  seed: {values: [1, 2, 3]}
