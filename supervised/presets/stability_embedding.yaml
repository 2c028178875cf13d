# An embedding of images that ranks similar ones first, even if they are distorted
task: stability
model: {output: embedding}
samples: 400000
optim: {lr: 5.0e-3, weight_decay: 0.05, schedule: linear}
validation: {every: 100000, samples: 2000}
evaluation: {batch: 250}
