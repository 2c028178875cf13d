# A classifier of images that rejects adversarial ones by its secret fingerprints
task: fingerprint
samples: 300000
optim: {lr: 5.0e-3, weight_decay: 0.05, schedule: linear}
validation: {every: 100000, samples: 2000}
