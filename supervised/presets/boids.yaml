# Generate Boids that seek or shun each other, under one goal that the flock shares. Needs no data.
task: generate
samples: 12000
model: {goal_kind: label, goal_width: 16}
forecast: {seen: 1}
optim: {batch: 32, lr: 5.0e-3, schedule: linear, weight_decay: 0.05, max_grad_norm: 5}
evaluation: {batch: 128}
