# Three hidden layers of 64, as the peer has, and the channel besides. A minibatch holds at most 4,096 env steps.
env: {name: traffic_junction, level: medium, curriculum: false}
model: {name: commnet, width: 64, layers: 1, exchanges: 2}
algo: {epochs: 2, games: 1024, rollout: 32, minibatches: 8}
steps: 1e9
