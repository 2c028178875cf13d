"""Many runs side by side on Ray Tune: sweep files, trials handed out by W&B, and scaling studies."""
