# Recover a planted tensor of players, court cells and defenders, from coarse cells to fine. Needs no data.
task: multires_tensor
samples: 2000000
model: {levels: [[4, 5, 3], [8, 10, 6], [16, 20, 6], [32, 40, 6]], ridge: 0.1, smooth: 1.5, shared: 10}
optim: {batch: 8192, lr: 0.08, schedule: linear, max_grad_norm: null}
validation: {every: 50000}
evaluation: {batch: 32768}
