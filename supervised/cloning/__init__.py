"""From imitation to reinforcement: recorded episodes, and the task that clones them into a policy."""
