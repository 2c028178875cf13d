# What structure.py runs. An arm is the preset with the study's `set` and then its own, once for each seed.
blocker:
  preset: blocker
  seeds: [11, 12, 13, 14, 15]  # tuning used 0 to 5
  arms:
    variational: {}
    shared: {set: model.name=shared}
    cloned: {set: model.name=cloned}

hunts:
  preset: hare_hunters
  seeds: [1, 2, 3]
  arms:
    ten: {}
    twenty: {set: env.n_agents=20}
    moving: {set: env.moving=true}
    stags: {set: env.stags=true}

# Env steps to 50% success, on the full grid from the start. The limit is long, or nothing is ever paid.
speedup:
  preset: hare_hunters
  race: true
  seeds: [1, 2, 3, 4, 5]
  set: >-
    env.curriculum=false env.max_steps=650 steps=2e6 evaluation.episodes=0 algo.games=64 algo.rollout=64
    algo.gamma=0.99 algo.gae_lambda=0.95 algo.lr_final=3e-3 algo.entropy_final=0.005
  arms:
    shared: {set: model.name=shared}
    variational: {baseline: shared}
    held: {set: model.latent_steps=32, baseline: shared}
    cloned: {set: model.name=cloned, baseline: shared}
    heads_shared:
      set: env.observation=global model.agent_heads=true model.layers=2 model.exchanges=0 model.name=shared
    heads_variational:
      set: env.observation=global model.agent_heads=true model.layers=2 model.exchanges=0
      baseline: heads_shared
    heads_held:
      set: env.observation=global model.agent_heads=true model.layers=2 model.exchanges=0 model.latent_steps=32
      baseline: heads_shared
