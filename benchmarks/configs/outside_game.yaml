# `env`, `model` and `algo.epochs` match the peer. A minibatch holds at most 4,096 env steps.
env: {name: "mpe2.simple_spread_v4:parallel_env"}
model: {name: independent, width: 64, layers: 2, exchanges: 0, activation: tanh, separate_critic: true}
algo: {epochs: 4, games: 160, rollout: 25, minibatches: 1}
steps: 1e9
