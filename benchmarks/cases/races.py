"""Huddle against a peer on the same game, network and number of epochs."""

from collections.abc import Iterator, Sequence

from figures import Figure, Spread
from harness import Harness, Result

TARGET_RETURN = -12.0


def windows(results: Sequence[Result], key: str = "env_steps_per_second") -> Spread:
    return Spread.of([window[key] for result in results for window in result["windows"]])


def launches(results: Sequence[Result], key: str) -> Spread:
    return Spread.of([result[key] for result in results])


def start_up(name: str, results: Sequence[Result]) -> Iterator[Figure]:
    yield Figure(f"{name}, launch to first iteration", launches(results, "first_iteration_seconds"), "s")
    if all("compile_seconds" in result for result in results):
        yield Figure(f"{name}, compiling", launches(results, "compile_seconds"), "s")


def speed(name: str, results: Sequence[Result], at_least: float | None = None) -> Iterator[Figure]:
    yield Figure(name, windows(results), "env steps/s", at_least)
    yield Figure(name, windows(results, "agent_steps_per_second"), "agent steps/s")
    yield from start_up(name, results)


def huddle_speed(
    harness: Harness, results: Sequence[Result], at_least: float | None = None
) -> Iterator[Figure]:
    yield from speed("Huddle", results, at_least)
    rate = windows(results, "agent_steps_per_second") * (results[0]["flops_per_agent_step"] / 1e9)
    for precision, peak in harness.matrix_rates.items():
        yield Figure(f"Huddle, share of the {precision} matrix rate", rate / Spread.of(peak) * 100, "%")


def race(harness: Harness, config: str, peer: str, target: float, fresh: bool = False) -> Iterator[Figure]:
    """With `fresh` each repeat is a new process on each side; otherwise it is another window in one."""
    turns, each = (harness.repeats, 1) if fresh else (1, harness.repeats)
    ours, theirs = [], []
    for _ in range(turns):
        ours.append(harness.huddle(config, windows=each))
        theirs.append(harness.peer(peer, windows=each))
    name = harness.peer_settings[peer]["name"]
    yield from huddle_speed(harness, ours)
    yield from speed(name, theirs)
    yield Figure(f"Huddle / {name}", windows(ours) / windows(theirs), "x", target)


def matrix_rate(harness: Harness) -> Iterator[Figure]:
    """Large matrix products on all cores"""
    for precision, rates in harness.matrix_rates.items():
        yield Figure(precision, Spread.of(rates), "GFLOP/s")


def spread_mlp(harness: Harness) -> Iterator[Figure]:
    """simple_spread, separate 64x64 actor and critic, 4 epochs, against JaxMARL"""
    return race(harness, "spread_mlp.yaml", "jaxmarl_mlp", target=2, fresh=True)


def spread_gru(harness: Harness) -> Iterator[Figure]:
    """simple_spread, GRU of 128, 4 epochs, against JaxMARL"""
    return race(harness, "spread_gru.yaml", "jaxmarl_gru", target=2)


def spread_benchmarl(harness: Harness) -> Iterator[Figure]:
    """simple_spread, separate 64x64 actor and critic, 4 epochs, against BenchMARL on VMAS"""
    return race(harness, "spread_mlp.yaml", "benchmarl", target=5)


def junction_rllib(harness: Harness) -> Iterator[Figure]:
    """Medium junction at arrival rate 0.2, width 64, 2 epochs, against stock RLlib"""
    return race(harness, "junction_mlp.yaml", "rllib_junction", target=40)


def junction_lstm(harness: Harness) -> Iterator[Figure]:
    """Medium junction, IC3Net's rules, CommNet with an LSTM of 128, 1 epoch"""
    return huddle_speed(harness, [harness.huddle("junction_lstm.yaml", windows=harness.repeats)], 36_000)


def outside_game(harness: Harness) -> Iterator[Figure]:
    """mpe2's simple_spread_v4, 64x64, 4 epochs, against the bare game and stock RLlib"""
    ours = [harness.huddle("outside_game.yaml", windows=harness.repeats)]
    yield from huddle_speed(harness, ours)
    for peer, target in (("bare_mpe2", 0.6), ("rllib_mpe2", 3)):
        name, theirs = harness.peer_settings[peer]["name"], [harness.peer(peer, windows=harness.repeats)]
        yield from speed(name, theirs)
        yield Figure(f"Huddle / {name}", windows(ours) / windows(theirs), "x", target)


def spread_to_target(harness: Harness) -> Iterator[Figure]:
    """simple_spread, from launch to a return of -12 per agent, against JaxMARL"""
    caches = harness.empty_caches()

    def both(seed: int, **job: float) -> tuple[Result, Result]:
        return (
            harness.huddle("spread_to_target.yaml", {"seed": seed}, variables=caches, **job),
            harness.peer("jaxmarl_to_target", caches, seed=seed, **job),
        )

    cold = both(0, windows=1, seconds=0.5)  # this also fills the caches
    # Settings are tuned on seed 0, so the timed seeds start at 1.
    ours, theirs = zip(
        *(both(seed + 1, target=TARGET_RETURN) for seed in range(harness.repeats)), strict=True
    )
    for name, first, results, needed in (("Huddle", cold[0], ours, 100), ("JaxMARL", cold[1], theirs, None)):
        # A run that falls short counts the time to the end of its budget, which flatters it.
        reached = 100 * sum(result["reached"] for result in results) / len(results)
        yield Figure(f"{name}, seeds that reach the return", Spread.of([reached]), "%", needed)
        yield Figure(f"{name}, time to the return", launches(results, "seconds"), "s")
        yield Figure(f"{name}, steps to the return", launches(results, "env_steps"), "env steps")
        yield from start_up(name, results)
        yield from start_up(f"{name} with empty caches", [first])
    yield Figure("JaxMARL's time / Huddle's", launches(theirs, "seconds") / launches(ours, "seconds"), "x", 2)
