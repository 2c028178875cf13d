# `env`, `model` and `algo.epochs` match the peers. A minibatch holds at most 4,096 env steps.
env: {name: simple_spread, n_agents: 3}
model: {name: independent, width: 64, layers: 2, exchanges: 0, activation: tanh, separate_critic: true}
algo: {epochs: 4, games: 2048, rollout: 16, minibatches: 8}
steps: 1e9
