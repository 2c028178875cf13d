"""Generative models of a team's tracks. B windows, T frames, N agents, M others, G goals."""
