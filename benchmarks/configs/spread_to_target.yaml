# `env` and `model` match the peer. The rest is the best of 10 trials on seed 0, as for the peer.
env: {name: simple_spread, n_agents: 3}
model: {name: independent, width: 64, layers: 2, exchanges: 0, activation: tanh, separate_critic: true}
algo: {epochs: 4, games: 512, rollout: 13, minibatches: 4, lr: 1.5e-2, gamma: 0.87, gae_lambda: 0.8, entropy: 0.02, clip: 0.4}
speed: {compile: true}
steps: 1.2e6
