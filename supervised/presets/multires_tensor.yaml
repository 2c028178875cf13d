# Learn where each player's shots go in, from coarse cells to fine. With no data=PATH it learns planted shots.
task: multires_tensor
samples: 4000000
optim: {batch: 4096, lr: 0.02, schedule: linear, max_grad_norm: null}
validation: {every: 50000}
evaluation: {batch: 32768}
