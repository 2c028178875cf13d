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
    twenty: {set: env.n_agents=20, seeds: [1, 2]}
    moving: {set: env.moving=true, seeds: [1, 2]}
    stags: {set: env.stags=true, seeds: [1, 2]}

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
    held: {set: model.latent_steps=32 model.logit_scale=1, baseline: shared}
    cloned: {set: model.name=cloned, baseline: shared}
    heads_shared:
      set: >-
        env.observation=global model.agent_heads=true model.layers=2 model.exchanges=0 speed.compile=true
        model.name=shared
    heads_variational:
      set: env.observation=global model.agent_heads=true model.layers=2 model.exchanges=0 speed.compile=true
      baseline: heads_shared
    heads_held:
      set: >-
        env.observation=global model.agent_heads=true model.layers=2 model.exchanges=0
        model.latent_steps=32 model.logit_scale=1
      baseline: heads_shared

# The same settings for every model. The preset's game is replaced by the unmodified one of mpe2.
mpe2:
  preset: simple_spread
  seeds: [1]
  set: >-
    env.name=mpe2.simple_spread_v4:parallel_env steps=2e5 evaluation.episodes=400 algo.games=64 algo.rollout=25
    algo.epochs=4 algo.minibatches=4 algo.lr=4e-3 algo.gamma=0.85 algo.gae_lambda=0.8
  arms:
    commnet: {}
    variational: {set: model.name=variational}
    hierarchical: {set: model.name=hierarchical}
