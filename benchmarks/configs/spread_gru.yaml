# `env`, `model` and `algo.epochs` match the peer. A minibatch holds at most 4,096 env steps.
env: {name: simple_spread, n_agents: 3}
model: {name: independent, cell: gru, width: 128, layers: 1, head_layers: 1, activation: relu}
algo: {epochs: 4, games: 1024, rollout: 16, minibatches: 4}
steps: 1e9
