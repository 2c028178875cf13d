# The case sets env.n_agents and model.channel. The batch is Huddle's default for each size.
env: {name: traffic_junction, level: city, curriculum: false}
model: {name: commnet, width: 64}
algo: {epochs: 2}
steps: 1e9
