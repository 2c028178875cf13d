# Each peer at the best settings found on 2 cores. README.md lists what was tried.

jaxmarl_mlp: &jaxmarl
  name: JaxMARL
  environment: jaxmarl
  driver: jaxmarl_ippo
  variables: {XLA_FLAGS: --xla_cpu_prefer_vector_width=512}
  settings: &ippo
    recurrent: false
    devices: 2
    games: 160
    rollout: 25
    minibatches: 1
    epochs: 4
    steps: 1e9
    # The rest is as in JaxMARL's own configuration.
    random: threefry2x32
    precision: float32
    lr: 2.5e-4
    anneal: true
    gamma: 0.99
    gae_lambda: 0.95
    entropy: 0.01
    reward_scale: 1

jaxmarl_gru:
  <<: *jaxmarl
  settings:
    <<: *ippo
    recurrent: true
    minibatches: 2

jaxmarl_to_target:
  <<: *jaxmarl
  settings:
    <<: *ippo
    games: 128
    minibatches: 4
    epochs: 2
    steps: 3.5e6
    lr: 7e-3
    gamma: 0.85
    gae_lambda: 0.8
    entropy: 0.02
    reward_scale: 0.1

benchmarl:
  name: BenchMARL
  environment: benchmarl
  driver: benchmarl_ippo
  settings: {games: 2048, rollout: 25, minibatch: 4096, epochs: 4, threads: 2}

rllib_junction:
  name: stock RLlib
  driver: rllib_ppo
  settings:
    game: traffic_junction
    arguments: {level: medium, curriculum: false}
    layers: [64, 64, 64]
    separate_critic: false
    epochs: 2
    runners: 2
    games: 32  # on each runner
    batch: 2560
    minibatch: 320
    threads: 2

rllib_mpe2:
  name: stock RLlib
  driver: rllib_ppo
  settings:
    game: "mpe2.simple_spread_v4:parallel_env"
    arguments: {}
    layers: [64, 64]
    separate_critic: true
    epochs: 4
    runners: 2
    games: 80
    batch: 4000
    minibatch: 1000
    threads: 2

bare_mpe2:
  name: the bare game
  driver: bare_game
  settings: {}
