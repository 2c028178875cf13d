# Forecast each column of a table, 96 rows ahead from 96, with a tensor-train LSTM. Needs data=FILE.
task: forecast
samples: 100000
model: {patch: 8, centre: true}
optim: {batch: 64, lr: 5.0e-3}
validation: {samples: 2048}
evaluation: {batch: 1024}
