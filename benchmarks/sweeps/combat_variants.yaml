# Combat with other team sizes, wider vision and a tighter start, with and without messages.
name: combat-variants
command: [huddle, train, seed=1, "${args}"]
method: grid
parameters:
  preset: {values: [combat_3, combat_10, combat_vision, combat_spawn]}
  model.name: {values: [independent, commnet]}
