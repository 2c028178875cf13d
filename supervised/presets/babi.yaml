# Answer questions on bAbI stories, with a stream for each sentence and a model for each task.
task: babi
optim: {name: soap, batch: 64, lr: 5.0e-3, schedule: linear, weight_decay: 0.2}
validation: {every: 8000}
evaluation: {batch: 250}
