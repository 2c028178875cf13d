# A standard W&B sweep file: `huddle sweep examples/sweep.yaml`, or `wandb sweep` and `wandb agent`.
# Does talking help on the easy junction, and at which learning rate? Each setting gets two seeds.
name: junction
program: huddle
command:
  - ${program}
  - train
  - traffic_junction
  - env.level=easy
  - steps=1e6
  - ${args}
method: grid
metric:
  name: success_rate
  goal: maximize
parameters:
  model.name:
    values: [commnet, independent]
  algo.lr:
    values: [5e-4, 2e-3]
  seed:
    values: [1, 2]
