"""Who is within range of whom, without comparing all pairs."""

import numpy as np
from numba import njit


@njit(cache=True, nogil=True)
def find_neighbours(positions: np.ndarray, talks: np.ndarray, reach: float, most: int) -> np.ndarray:
    """For each talking agent, the others within a Chebyshev distance of `reach`.

    Links are mutual: in a crowd, two agents are linked only if each is among the other's nearest `most`.
    Of two that are equally near, the lower slot comes first.
    positions [B, N, 2], talks [B, N] -> int32 [B, N, most], padded with -1.
    """
    games, slots = talks.shape
    neighbours = np.full((games, slots, most), -1, np.int32)
    distances = np.empty(most, np.float32)
    for game in range(games):
        agents = np.flatnonzero(talks[game])
        if len(agents) < 2:
            continue
        # Sorted by strip of width `reach` and then along it, the candidates are three runs of the order.
        x, y = positions[game, :, 0][agents], positions[game, :, 1][agents]
        strip_length = y.max() - y.min() + 4.0 * reach
        keys = np.floor(x / np.float64(reach)) * strip_length + y
        order = np.argsort(keys)
        agents, keys, x, y = agents[order], keys[order], x[order], y[order]
        run_starts, crowded = np.zeros(3, np.int64), np.zeros(slots, np.bool_)
        for me in range(len(agents)):
            found, mine = 0, neighbours[game, agents[me]]
            for strip in range(3):
                centre = keys[me] + (strip - 1) * strip_length
                while run_starts[strip] < len(agents) and keys[run_starts[strip]] < centre - 1.001 * reach:
                    run_starts[strip] += 1
                for other in range(run_starts[strip], len(agents)):
                    if keys[other] > centre + 1.001 * reach:
                        break
                    distance = max(abs(x[other] - x[me]), abs(y[other] - y[me]))
                    if other == me or distance > reach:
                        continue
                    place = found if found < most else _last_in_line(distances, mine)
                    if found < most or (distance, agents[other]) < (distances[place], mine[place]):
                        distances[place], mine[place] = distance, agents[other]
                    found += 1
            crowded[agents[me]] = found > most
        _drop_one_way_links(neighbours[game], crowded)
    return neighbours


@njit(cache=True, nogil=True)
def _last_in_line(distances: np.ndarray, slots: np.ndarray) -> int:
    """The place of the farthest neighbour, and of the highest slot among such."""
    last = 0
    for place in range(1, len(slots)):
        if (distances[place], slots[place]) > (distances[last], slots[last]):
            last = place
    return last


@njit(cache=True, nogil=True)
def _drop_one_way_links(neighbours: np.ndarray, crowded: np.ndarray) -> None:
    """neighbours [N, K]. Only a `crowded` agent [N] can have left somebody out."""
    for me in range(len(neighbours)):
        for place, other in enumerate(neighbours[me]):
            if other >= 0 and crowded[other] and me not in neighbours[other]:
                neighbours[me, place] = -1
