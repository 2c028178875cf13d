# Forecast each column of a table, 96 rows ahead from 96, with a tensor-train LSTM. Needs data=FILE.
task: forecast
samples: 100000
model: {patch: 24, centre: true, lags: 1, order: 3, rank: 2}
optim: {name: soap, batch: 64, lr: 0.01, weight_decay: 0.1}
validation: {samples: 2048}
evaluation: {batch: 1024}
