# Forecast crowds of any size, 4.8 s ahead from 3.2 s, as on ETH/UCY. With no data=FOLDER it learns Boids.
task: generate
samples: 16000
augment: rotate
crowd: 12
model: {places: false, goal_width: 64}
dataset: {window: 20, stride: 1, held_out_stride: 1, frame_seconds: 0.4}
goals: {labels: window, window: 20}
forecast: {seen: 8}
optim: {batch: 64, lr: 5.0e-3, schedule: linear, weight_decay: 0.05, max_grad_norm: 5}
validation: {samples: 512}
evaluation: {batch: 16}
