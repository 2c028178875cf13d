"""Saves a run's training state, and finds it again after a stop, a crash or a lost learner."""

from ..experiment.checkpoints import Checkpoint
from ..experiment.run_folder import RunFolder
from ..models.team import section
from .algorithm import TrainingState
from .plan import Plan
from .saved import write_lineup

COUNTERS = ("iteration", "env_steps", "agent_steps")


def save_state(folder: RunFolder, plan: Plan, state: TrainingState, seconds: float) -> None:
    parts = {"weights": state.weights, "optimiser": state.optimisers, "block": state.blocks}
    groups = {f"{group}/{key}": arrays for group, part in parts.items() for key, arrays in part.items()}
    record = {name: getattr(state, name) for name in COUNTERS} | {"seconds": seconds}
    record |= write_lineup(plan.spec, plan.teams)
    folder.checkpoints.save(state.env_steps, groups, record, plan.config.checkpoint.keep)


def read_state(checkpoint: Checkpoint) -> tuple[TrainingState, float]:
    """The state, and the seconds of training that it took."""
    state = TrainingState(
        weights=section(checkpoint.groups, "weights"),
        optimisers=section(checkpoint.groups, "optimiser"),
        blocks={int(number): arrays for number, arrays in section(checkpoint.groups, "block").items()},
        **{name: checkpoint.state[name] for name in COUNTERS},
    )
    return state, checkpoint.state["seconds"]
