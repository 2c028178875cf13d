"""Putting shuffled words back in order, with a stream for each word."""
