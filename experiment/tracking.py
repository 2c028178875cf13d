"""Where a run's metrics go: always to metrics.jsonl, and to Weights & Biases once a project is named."""

import json
import logging
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from . import wandb_relay
from .config import WandbConfig, flatten
from .errors import InputError
from .metrics_log import plain

if TYPE_CHECKING:
    from .run_folder import RunFolder

log = logging.getLogger(__name__)

IDENTITY_FILE = "wandb.json"
AGENT_VARIABLES = ("WANDB_SWEEP_ID", "WANDB_RUN_ID", "WANDB_SWEEP_PARAM_PATH")
KILLED = 255  # the exit code that W&B shows as stopped on purpose


def wandb_mode(config: WandbConfig) -> str:
    """The mode that a named project runs in: "online", "offline" or "disabled"."""
    mode = config.mode or os.environ.get("WANDB_MODE", "online")
    return {"offline": "offline", "dryrun": "offline", "disabled": "disabled"}.get(mode, "online")


def has_wandb_key() -> bool:
    """Whether this machine has credentials for W&B. Asks no server."""
    if os.environ.get("WANDB_API_KEY") or os.environ.get("WANDB_IDENTITY_TOKEN_FILE"):
        return True
    import wandb
    from wandb.sdk.lib import wbauth

    settings = wandb.Settings()
    settings.update_from_system_settings()
    settings.update_from_env_vars(dict(os.environ))
    try:
        return bool(settings.api_key or wbauth.read_netrc_auth(host=settings.base_url))
    except wandb.Error as error:
        raise InputError(f"The saved W&B key is not valid ({error}). Run `wandb login --relogin`.") from None


def check_wandb(config: WandbConfig) -> None:
    """Refuse an online project with no key, before any time is spent."""
    if config.project and wandb_mode(config) == "online" and not has_wandb_key():
        raise InputError(
            f"wandb.project is {config.project!r}, but this machine has no W&B key. Run `wandb login` or set "
            "WANDB_API_KEY, or add wandb.mode=offline to record now and upload later."
        )


class Tracker:
    """Records a run from the step `start` on. Leaving it as a context ends the W&B run, clean or failed."""

    def __init__(
        self, folder: "RunFolder", wandb: WandbConfig, *, start: int = 0, step_key: str = "env_steps"
    ) -> None:
        check_wandb(wandb)
        self._folder = folder
        self.step_key = step_key
        self._messages: list[str] = []  # kept, to be written offline if the server never answers
        self._relay: _Relay | None = None
        self.rewind(start)
        identity = _identity(folder, wandb) if wandb_mode(wandb) != "disabled" else None
        self.run_id: str | None = identity["id"] if identity else None
        if identity:
            self._directory = folder.storage.local or Path(tempfile.mkdtemp(prefix="huddle-wandb-"))
            self._options = identity | {
                "name": wandb.name or os.environ.get("WANDB_NAME") or folder.storage.name,
                "group": wandb.group,
                "config": flatten(folder.read_config()),
                "mode": wandb_mode(wandb),
                "dir": str(self._directory),
                "resume": "allow",
                "allow_val_change": True,
                "step_key": step_key,
            }
            self._relay = _Relay(self._options)

    def rewind(self, step: int) -> None:
        """Training goes on from the checkpoint at `step`: drop the later rows of metrics.jsonl."""
        self._folder.metrics.cut_back(self.step_key, step)

    def log(self, row: Mapping[str, Any]) -> None:
        self._folder.metrics.append(row)
        self._send({"row": row})

    def summarize(self, values: Mapping[str, Any]) -> None:
        """Set values in the W&B run's summary."""
        self._send({"summary": values})

    def log_evaluation(self, evaluation: Mapping[str, Any]) -> None:
        """Put each metric in the summary as eval/NAME, eval/NAME_low and eval/NAME_high."""
        ends = {"mean": "", "low": "_low", "high": "_high"}
        metrics = evaluation["metrics"].items()
        figures = {f"eval/{name}{ends[key]}": value[key] for name, value in metrics for key in ends}
        self.summarize({name: figure for name, figure in figures.items() if figure is not None})

    def show_table(self, name: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
        self._send({"table": name, "columns": list(columns), "rows": rows})

    def show_picture(self, name: str, png: bytes) -> None:
        self._send({"picture": name, "png": png.hex()})

    def show_clip(self, name: str, gif: bytes, step: int) -> None:
        self._send({"clip": name, "gif": gif.hex(), "at": {self.step_key: step}})

    def finish(self, exit_code: int = 0) -> None:
        if self._relay is None:
            return
        self._send({"exit_code": exit_code})
        relay, self._relay = self._relay, None
        status = relay.wait()
        unsent = "".join(self._messages[relay.delivered :])
        if status == wandb_relay.SERVICE_LOST:
            status = _Relay(self._options).send_last(unsent)
        advice = f"Upload it with `wandb sync` from {self._folder.storage.path_of('wandb')}."
        if status == wandb_relay.NEVER_CONNECTED and self._options["mode"] == "online":
            status = _Relay(self._options | {"mode": "offline"}).send_last(unsent)
            if status == 0:
                log.warning("W&B could not be reached, so its run is saved offline. %s", advice)
        if status == wandb_relay.UPLOAD_UNFINISHED:
            log.warning("W&B did not receive the whole run in time. %s", advice)
        elif status != 0:
            log.warning("W&B's client failed. metrics.jsonl holds every row.")
        if self._folder.storage.local is None:
            for file in self._directory.glob("wandb/*run-*/*.wandb"):
                self._folder.storage.write(file.relative_to(self._directory).as_posix(), file.read_bytes())
            shutil.rmtree(self._directory, ignore_errors=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> None:
        self.finish(0 if error is None else KILLED if isinstance(error, KeyboardInterrupt) else 1)

    def _send(self, message: Mapping[str, Any]) -> None:
        if self._relay:
            self._messages.append(json.dumps(plain(message)) + "\n")
            self._relay.send(self._messages[-1])


def _identity(folder: "RunFolder", config: WandbConfig) -> dict[str, Any] | None:
    """The W&B run to write to: the one stored in the folder, the one from `wandb agent`, or a new one."""
    identity = folder.read_json(IDENTITY_FILE) or {}
    if not identity and os.environ.get("WANDB_SWEEP_ID") and os.environ.get("WANDB_RUN_ID"):
        identity = {
            "id": os.environ["WANDB_RUN_ID"],
            "project": os.environ.get("WANDB_PROJECT") or config.project,
            "entity": os.environ.get("WANDB_ENTITY") or config.entity,
            "sweep": os.environ["WANDB_SWEEP_ID"],
        }
    if "sweep" not in identity:  # a sweep fixes the project; otherwise the config does
        if not config.project:
            return None
        run_id = identity.get("id") or uuid.uuid4().hex[:12]
        identity = {"id": run_id, "project": config.project, "entity": config.entity}
    folder.write_json(IDENTITY_FILE, identity)
    return {key: identity[key] for key in ("id", "project", "entity")}


class _Relay:
    """The process that runs wandb_relay.py."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        environment = {"WANDB_ERROR_REPORTING": "false", **os.environ, "WANDB_MODE": options["mode"]}
        foreign = () if environment.get("WANDB_RUN_ID") == options["id"] else AGENT_VARIABLES
        for name in ("WANDB_SERVICE", *foreign):
            environment.pop(name, None)
        self._process = subprocess.Popen(
            [sys.executable, "-P", wandb_relay.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment,
            start_new_session=True,  # out of reach of Ctrl-C
        )
        self.delivered = 0  # known only once W&B's service is lost
        self._reporter = threading.Thread(target=self._report, name="wandb", daemon=True)
        self._reporter.start()
        self.send(json.dumps(options) + "\n")

    def send(self, lines: str) -> None:
        assert self._process.stdin
        with suppress(OSError):  # training outlives a relay that has failed
            self._process.stdin.write(lines.encode())
            self._process.stdin.flush()

    def send_last(self, lines: str) -> int:
        self.send(lines)
        return self.wait()

    def wait(self) -> int:
        """The relay bounds its own time once it has been sent the exit code."""
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()
        status = self._process.wait()
        self._reporter.join(timeout=1)
        return status

    def _report(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                if line.strip().isdigit():
                    self.delivered = int(line)
                    continue
                level = logging.INFO if line.startswith(b"http") else logging.WARNING
                log.log(level, "W&B: %s", line.decode(errors="replace").strip())
