"""Neural fingerprinting, and the attacks that test it."""
