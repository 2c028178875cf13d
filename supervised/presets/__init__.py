"""The supervised tasks' presets."""
