"""W&B's sweep server, through the wandb client: registering a sweep, and the agent's side of the protocol.

The client's own agent runs one trial at a time, so only its requests are used.
"""

import contextlib
import logging
import os
import socket
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...experiment.config import WandbConfig, read_yaml
from ...experiment.errors import InputError, RunError
from ...experiment.tracking import has_wandb_key, wandb_mode
from ...experiment.yaml_text import parse_yaml
from .file import ARGUMENT_MACROS
from .plan import load_sweep

log = logging.getLogger(__name__)

REQUEST_SECONDS = 10


def register_sweep(file: str | Path, overrides: Sequence[str] = (), count: int | None = None) -> str:
    """Check a sweep file and create it on W&B's server. Gives its path, entity/project/id."""
    sweep = load_sweep(file, overrides)
    account = sweep.configs[0].wandb
    if not account.project:
        raise InputError(
            "A W&B Sweep needs a project: add `project: NAME` to the file, or wandb.project=NAME."
        )
    _require_online(account)

    # The server's copy must stand alone, so that any agent trains the same thing.
    data = read_yaml(Path(file).expanduser())
    command = list(sweep.file.command or ["${env}", "huddle", "train"])
    command += [] if set(command) & set(ARGUMENT_MACROS) else ["${args}"]
    data |= {"program": sweep.file.program or "huddle", "command": [*command, *overrides]}
    data |= {"run_cap": count} if count else {}
    with _explained("register the sweep"):
        api = _connect()
        from wandb.apis.public.sweeps import _upsert_sweep

        made, warnings = _upsert_sweep(api, data, project=account.project, entity=account.entity)
    for warning in warnings or ():
        log.warning("W&B: %s", warning)
    return f"{api.settings['entity']}/{api.settings['project']}/{made['name']}"


class ServerSweep:
    """A sweep that exists on the server."""

    def __init__(self, path: str, account: WandbConfig) -> None:
        """`path` is ID, PROJECT/ID or ENTITY/PROJECT/ID. `account` and WANDB_* give the parts it lacks."""
        parts = path.strip().split("/")
        if len(parts) > 3 or not all(parts):
            raise InputError(
                f"A sweep is named as ENTITY/PROJECT/ID, as `--register` prints it, not {path!r}."
            )
        entity, project, self.id = [""] * (3 - len(parts)) + parts
        self.project = project or account.project or os.environ.get("WANDB_PROJECT", "")
        if not self.project:
            raise InputError(f"Name the sweep's project too, as in ENTITY/PROJECT/{self.id}.")
        _require_online(account)
        with _explained(f"read the sweep {path}"):
            self._api = _connect()
            from wandb.apis.public.sweeps import _sweep_with_runs

            self.entity = entity or account.entity or self._api.settings["entity"] or self._api.default_entity
            text = _sweep_with_runs(self._api, self.id, "{}", project=self.project, entity=self.entity)[
                "config"
            ]
        self.file: dict[str, Any] = parse_yaml(text, f"the sweep {path}")

    def new_agent(self) -> str:
        from wandb.apis.public.sweeps import _register_agent

        with _explained("join the sweep"):
            where = {"sweep_id": self.id, "project": self.project, "entity": self.entity}
            return _register_agent(self._api, socket.gethostname(), **where)["id"]

    def heartbeat(self, agent: str, running: str | None) -> list[dict[str, Any]]:
        """The server's commands. None while it cannot be reached, and `exit` if the sweep was deleted."""
        from wandb.apis.public.sweeps import _agent_heartbeat
        from wandb.sdk.sweeps import SweepNotFoundError

        try:
            return _agent_heartbeat(self._api, agent, {}, {running: True} if running else {})
        except SweepNotFoundError:
            return [{"type": "exit"}]


def _require_online(account: WandbConfig) -> None:
    if (mode := wandb_mode(account)) != "online":
        raise InputError(
            f"A W&B Sweep needs the server, but the W&B mode is {mode}. Add wandb.mode=online, "
            "or run the file with `huddle sweep FILE`, which needs no server."
        )
    if not has_wandb_key():
        raise InputError(
            "This machine has no W&B key. Run `wandb login` or set WANDB_API_KEY, "
            "or run the file with `huddle sweep FILE`, which needs no account."
        )


def _connect() -> Any:
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    return wandb.Api(timeout=REQUEST_SECONDS)


@contextlib.contextmanager
def _explained(action: str) -> Iterator[None]:
    from wandb.errors import Error, UsageError

    try:
        yield
    except Error as error:
        refused = isinstance(error, UsageError) or "not found" in str(error)
        raise (InputError if refused else RunError)(f"Cannot {action}: {error}") from None
