# Put five shuffled words of any text back in order, with a stream for each word.
task: bag_to_sequence
samples: 4000000
optim: {batch: 1024, lr: 8.0e-3, schedule: linear, weight_decay: 0.15}
validation: {samples: 10000}
evaluation: {samples: 10000, batch: 1000}
