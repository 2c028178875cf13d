# Forecast the Lorenz system, 40 steps ahead from 5, with a tensor-train LSTM. Needs no data.
task: forecast
samples: 192000
teacher_forcing: true
model: {joint: true, lags: 1, order: 2, rank: 3, input_in_state: true}
dataset: {built_in: lorenz, seen: 5, horizon: 40, sequences: 10000, test_share: 0.1}
optim: {name: soap, batch: 64, lr: 0.056, momentum: 0.95, max_grad_norm: 1.0e-4}
validation: {every: 12800}
evaluation: {batch: 1024}
