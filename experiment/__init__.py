"""What every kind of run shares: config, run folder, checkpoints, tracking and the local Ray instance."""
