# A classifier of images that keeps its answer under noise, compression, shrinking and cropping
task: stability
samples: 400000
optim: {lr: 5.0e-3, weight_decay: 0.05, schedule: linear}
validation: {every: 100000, samples: 2000}
evaluation: {batch: 250}
