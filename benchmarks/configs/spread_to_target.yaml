# `env` and `model` match the peer. Tune the rest on seed 0; the peer had 10 trials.
env: {name: simple_spread, n_agents: 3}
model: {name: independent, width: 64, layers: 2, exchanges: 0, activation: tanh, separate_critic: true}
algo: {epochs: 2, games: 128, rollout: 25, minibatches: 4, lr: 7e-3, gamma: 0.85, gae_lambda: 0.8, entropy: 0.02}
steps: 3.5e6
speed: {compile: true}  # "auto" would not compile for so small a budget
