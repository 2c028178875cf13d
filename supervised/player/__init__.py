"""The task `player`: the hierarchical policy network, which imitates one player of a team."""
