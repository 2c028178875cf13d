# A minibatch holds at most 4,096 env steps.
env: {name: traffic_junction, level: medium, rules: ic3net, curriculum: false}
model: {name: commnet, cell: lstm, width: 128}
algo: {epochs: 1, games: 256, rollout: 32, minibatches: 2}
steps: 1e9
