"""The first entry of every seed. Each use has its own, so that no two share a random stream."""

TRAINING_GAMES, TRAINING_NOISE, SHUFFLING, WEIGHTS, EVALUATION_GAMES, EVALUATION_NOISE = range(1, 7)
OBSERVATION_NOISE = 7
RECORDING_GAMES, RECORDING_NOISE = 20, 21
