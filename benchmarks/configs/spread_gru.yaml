# `env`, `model` and `algo.epochs` match the peer. A minibatch holds at most 4,096 env steps.
env: {name: simple_spread, n_agents: 3}
model: {name: independent, cell: gru, width: 128, layers: 1, head_layers: 1, activation: relu}
algo: {epochs: 4, games: 256, rollout: 32, minibatches: 2}
steps: 1e9
