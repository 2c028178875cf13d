"""Stability training, for classifiers and embeddings of images."""
