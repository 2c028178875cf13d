# Forecast the Genz system, 40 steps ahead from 5, with a tensor-train LSTM. Needs no data.
task: forecast
samples: 128000
model: {joint: true}
dataset: {built_in: genz, seen: 5, horizon: 40, sequences: 10000, test_share: 0.1}
optim: {name: soap, batch: 64, lr: 1.0e-2}
validation: {every: 12800}
evaluation: {batch: 1024}
