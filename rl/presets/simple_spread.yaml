# Three agents learn to cover three landmarks
env:
  name: simple_spread
steps: 2e6
