"""Ray jobs: what is uploaded, the client that sends it, and the way back for results."""
