"""Trials that W&B's server chooses. It gives an agent one run at a time, so each slot is an agent."""

import logging
import re
import threading
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...experiment.config import Overrides, WandbConfig, flatten, merge, parse_overrides
from .folder import SweepFolder, Trial
from .plan import Sweep, load_sweep
from .run import SweepResult, run_trials, summarize
from .server import ServerSweep
from .supplier import Supplier

log = logging.getLogger(__name__)

HEARTBEAT_SECONDS = 5.0
RUN_ID = re.compile(r"[\w-]{1,128}")  # it becomes a folder's name


def run_agent(
    sweep_id: str,
    overrides: Overrides = None,
    *,
    out: str | Path | None = None,
    parallel: int | None = None,
    count: int | None = None,
) -> SweepResult:
    """Run the server's trials until it says exit, or `count` have been taken."""
    account = WandbConfig.validate(parse_overrides(overrides).get("wandb", {}), "wandb")
    server = ServerSweep(sweep_id, account)
    sweep = load_sweep(server.file, overrides)
    with SweepFolder(out, f"agent-{server.id}", sweep.definition() | {"wandb_sweep": server.id}) as folder:
        agents = _Agents(sweep, folder, server, count)
        with closing(agents):
            interrupted = run_trials(agents, parallel)
        return summarize(agents, interrupted=interrupted)


@dataclass
class _Slot:
    trial: Trial | None = None
    started: bool = False  # the pool has taken `trial`
    asking: bool = False  # for a run, which counts against --count until the answer comes
    closed: bool = False
    wake: threading.Event = field(default_factory=threading.Event)


class _Agents(Supplier):
    """Each slot talks to the server in a thread, so a slow answer holds up no trial."""

    def __init__(self, sweep: Sweep, folder: SweepFolder, server: ServerSweep, count: int | None) -> None:
        super().__init__(sweep, folder)
        self._server = server
        self._lock = threading.Lock()
        self._slots: list[_Slot] = []
        self._called_off: set[str] = set()
        self._interrupted = [trial for trial in folder.trials.values() if trial.state == "unfinished"]
        self._left = float("inf") if count is None else count - len(folder.trials)

    def begin(self, slots: int) -> None:
        self._slots = [_Slot() for _ in range(int(min(slots, len(self._interrupted) + max(0, self._left))))]
        for slot in self._slots:
            agent = self._server.new_agent()
            threading.Thread(target=self._serve, args=(slot, agent), name="agent", daemon=True).start()

    def close(self) -> None:
        for slot in self._slots:
            slot.closed = True
            slot.wake.set()
        while trial := self.next_trial():  # the server counts it as ours, so the next start must find it
            self.folder.save(trial)

    def is_exhausted(self) -> bool:
        if not self._slots:
            return self._left <= 0 and not self._interrupted
        return all(slot.closed and (slot.started or not slot.trial) for slot in self._slots)

    def next_trial(self) -> Trial | None:
        with self._lock:
            for slot in self._slots:
                if slot.trial and not slot.started:
                    slot.started = True
                    return slot.trial
        return None

    def is_called_off(self, trial: Trial) -> bool:
        return trial.name in self._called_off

    def config_of(self, trial: Trial) -> dict[str, Any]:
        account = {"project": self._server.project, "entity": self._server.entity, "mode": "online"}
        return merge(super().config_of(trial), {"wandb": account})

    def job_options(self, trial: Trial) -> dict[str, Any]:
        variables = {
            "WANDB_SWEEP_ID": self._server.id,
            "WANDB_RUN_ID": trial.name,
            "WANDB_PROJECT": self._server.project,
            "WANDB_ENTITY": self._server.entity,
        }
        return {"wandb_variables": variables, "wandb_arguments": trial.wandb_arguments}

    def ended(self, trial: Trial) -> None:
        super().ended(trial)
        with self._lock:
            for slot in self._slots:
                if slot.trial is trial:
                    slot.trial, slot.started = None, False
                    slot.wake.set()

    def _serve(self, slot: _Slot, agent: str) -> None:
        try:
            while not slot.closed:
                slot.wake.clear()
                self._beat(slot, agent)
                slot.wake.wait(0 if slot.closed else HEARTBEAT_SECONDS)
        finally:
            slot.closed = True

    def _beat(self, slot: _Slot, agent: str) -> None:
        with self._lock:
            if not slot.trial and self._interrupted:
                slot.trial = self._interrupted.pop(0)
            running = slot.trial.name if slot.trial else None
            if not running and self._left <= sum(other.asking for other in self._slots):
                slot.closed = self._left <= 0
                return
            slot.asking = not running
        commands = self._server.heartbeat(agent, running)
        with self._lock:
            slot.asking = False
            for command in commands:
                self._obey(command, slot)

    def _obey(self, command: dict[str, Any], slot: _Slot) -> None:
        kind, name = command.get("type"), str(command.get("run_id"))
        if kind == "stop":
            self._called_off.add(name)
        elif kind == "exit":
            self._called_off |= {slot.trial.name} if slot.trial else set()
            slot.closed = True
        elif kind in ("run", "resume") and not slot.trial and RUN_ID.fullmatch(name):
            arguments = command.get("args") or {}
            values = flatten({key: entry["value"] for key, entry in arguments.items()})
            slot.trial = self.folder.trials.get(name) or Trial(name, values, wandb_arguments=arguments)
            self._called_off.discard(name)
            self._left -= 1
        else:
            log.warning("Ignored W&B's command %r for the run %r.", kind, name)
