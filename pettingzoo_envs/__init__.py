"""Games, the `TeamEnv` interface that training sees them through, and the adapter for outside games.

Nothing is imported here, so that naming a game costs nothing until it is used:

    from huddle.pettingzoo_envs import traffic_junction_v0
"""
