# Imitate the episodes that `huddle record` saved, with any model
task: clone
optim:
  lr: 5e-3
  weight_decay: 0.01
