# Forecast five-minute road speeds, 3 hours ahead from 2, with a tensor-train LSTM. Needs data=FILE.
task: forecast
samples: 100000
model: {patch: 3, lags: 4, order: 3, rank: 3, input_in_state: true}
dataset: {seen: 24, horizon: 36}
optim: {batch: 64, lr: 5.0e-3, weight_decay: 0.1}
validation: {samples: 4096}
evaluation: {batch: 1024}
