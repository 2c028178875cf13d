# No messages, symbols and vectors on the easy junction.
name: junction-easy
command: [huddle, train, junction_easy, algo.team_reward=0.5, "${args}"]
method: grid
parameters:
  model.name: {values: [independent, discrete, commnet]}
  seed: {values: [1, 2, 3]}
