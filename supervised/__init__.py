"""Imitation and the other supervised tasks."""
