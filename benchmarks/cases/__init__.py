"""The benchmark cases. Each is a function that takes the harness and yields figures."""
