"""Looks at finished runs: clips, analyses and reports."""
