# Generate an offence's movement under macro-goals, from tracking data. With no data=FILE it learns Boids.
task: generate
samples: 128000
augment: mirror
dataset: {held_out_stride: 5}
validation: {samples: 512}
goals: {labels: window, window: 25}
forecast: {temperature: 0.95}
optim: {batch: 64, lr: 4.0e-3, schedule: linear, weight_decay: 0.05, max_grad_norm: 5}
