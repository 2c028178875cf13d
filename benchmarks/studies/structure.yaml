# What structure.py runs. An arm is the preset with the study's `set` and then its own, once for each seed.
blocker:
  preset: blocker
  seeds: [11, 12, 13, 14, 15]  # tuning used 0 to 5
  arms:
    variational: {}
    shared: {set: model.name=shared}
    cloned: {set: model.name=cloned}
    untrained: {set: steps=512 algo.lr=1e-30}

hunts:
  preset: hare_hunters
  seeds: [11, 12, 13]  # tuning used 0 and 1
  arms:
    ten: {}
    twenty: {set: env.n_agents=20}
    moving: {set: env.moving=true}
    stags: {set: env.stags=true}

# Env steps to 50% success, on the full grid from the start. The limit is long, or nothing is ever paid.
speedup:
  preset: hare_hunters
  race: true
  seeds: [1, 2, 3, 4, 5]  # tuning used 0
  set: >-
    env.curriculum=false env.max_steps=650 steps=2e6 evaluation.episodes=0 algo.games=64 algo.rollout=64
    algo.gamma=0.99 algo.gae_lambda=0.95 algo.lr_final=3e-3 algo.entropy_final=0.005
  arms:
    shared: {set: model.name=shared}
    variational: {baseline: shared}
    held: {set: model.latent_steps=32, baseline: shared}
    cloned: {set: model.name=cloned, baseline: shared}
    bold_shared: {set: model.logit_scale=1 model.name=shared}
    bold_held: {set: model.logit_scale=1 model.latent_steps=32, baseline: bold_shared}
    heads_shared:
      set: env.observation=global model.agent_heads=true model.layers=2 model.exchanges=0 model.name=shared
    heads_variational:
      set: env.observation=global model.agent_heads=true model.layers=2 model.exchanges=0
      baseline: heads_shared

# The same settings for every model. The preset's game is replaced by the unmodified one of mpe2.
mpe2:
  preset: simple_spread
  seeds: [1]  # tuning used 0, on the built-in game
  set: >-
    env.name=mpe2.simple_spread_v4:parallel_env steps=5e5 evaluation.episodes=1000
    model.layers=2 model.exchanges=1 model.activation=tanh model.separate_critic=true
    algo.games=256 algo.rollout=13 algo.epochs=4 algo.minibatches=8 algo.lr=5e-3
    algo.gamma=0.87 algo.gae_lambda=0.8 algo.entropy=0.02 algo.clip=0.4
  arms:
    commnet: {}
    variational: {set: model.name=variational}
    hierarchical: {set: model.name=hierarchical}
    variational_talk: {set: model.name=variational model.talk=true}
    hierarchical_talk: {set: model.name=hierarchical model.talk=true}

# Scores with default settings, and compiled speed, against a flat policy of the same width.
spread:
  preset: simple_spread
  seeds: [1]
  set: speed.compile=true evaluation.episodes=2000
  arms:
    independent: {set: model.name=independent}
    variational: {set: model.name=variational, baseline: independent}
    hierarchical: {set: model.name=hierarchical, baseline: independent}

# The talk's comparison at 20 hidden units.
narrow_crafting:
  preset: crafting
  seeds: [1]
  set: model.width=20 steps=8e6 speed.compile=true evaluation.episodes=7000
  arms:
    flat: {set: model.name=task_conditional}
    recursive: {baseline: flat}
