# The hierarchical policy network: one player's steps under long-term goals. With no data=FILE it learns Boids.
task: player
samples: 20000
optim: {batch: 16, lr: 4.0e-3, schedule: linear}
validation: {samples: 512}
evaluation: {batch: 128}
