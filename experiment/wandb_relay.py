"""A program that passes one run's metrics from its standard input to Weights & Biases.

In a process of its own the client cannot slow or hang training, every run gets fresh settings, and the rows
of a trainer that is killed still arrive. It is run by path and imports nothing of Huddle.

Input is JSON lines: the options of `wandb.init`, then any of {"row": ...}, {"summary": ...}, {"table": ...},
{"picture": ...} and {"clip": ...}, then {"exit_code": ...}. Output is lines for the user, and after
SERVICE_LOST the count of messages delivered.
"""

import io
import json
import os
import queue
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

CONNECT_SECONDS = 8.0  # for the server's first answer, unless training lasts longer
FINISH_SECONDS = 20.0  # how long the last upload may take

# Exit statuses
NEVER_CONNECTED = 3
UPLOAD_UNFINISHED = 4
SERVICE_LOST = 5


def say(line: str) -> None:
    with suppress(OSError):  # the trainer may be gone
        os.write(sys.stdout.fileno(), f"{line}\n".encode())


def read_messages(messages: queue.SimpleQueue, online: bool, connected: threading.Event) -> None:
    """Empty the pipe as fast as it fills. Once it has ended, bound the time that this process has left."""
    started = time.monotonic()
    for line in sys.stdin:
        with suppress(ValueError):  # the last line of a killed trainer may be torn
            message = json.loads(line)
            messages.put(message)
            if "exit_code" in message:
                break
    else:
        messages.put({"exit_code": 1})
    if not connected.wait(started + CONNECT_SECONDS - time.monotonic() if online else 3 * FINISH_SECONDS):
        os._exit(NEVER_CONNECTED)
    time.sleep(FINISH_SECONDS + 2)
    os._exit(UPLOAD_UNFINISHED)


def connect(options: dict[str, Any]) -> Any:
    import wandb

    settings = wandb.Settings(
        console="off",
        silent=True,
        save_code=False,
        disable_git=True,
        x_disable_meta=True,  # it would describe this program, not the trainer
        x_save_requirements=False,
        x_stats_pid=os.getppid(),
        init_timeout=7 * 24 * 3600,  # the client retries for as long as training lasts
        finish_timeout=FINISH_SECONDS,
        finish_timeout_raises=True,
    )
    return wandb.init(**options, settings=settings)


def main() -> int:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # the trainer gets it too, and still has rows to send
    options = json.loads(sys.stdin.readline())
    step_key, online = options.pop("step_key"), options["mode"] == "online"
    messages, connected = queue.SimpleQueue(), threading.Event()
    threading.Thread(target=read_messages, args=(messages, online, connected), daemon=True).start()
    try:
        run = connect(options)
    except Exception as error:
        say(f"could not start its run: {error}")
        return NEVER_CONNECTED
    connected.set()
    if online:
        say(run.url)
    return deliver(run, messages, step_key)


def media(message: dict[str, Any]) -> dict[str, Any]:
    import PIL.Image
    import wandb

    if "table" in message:
        return {message["table"]: wandb.Table(columns=message["columns"], data=message["rows"])}
    if "clip" in message:
        video = wandb.Video(io.BytesIO(bytes.fromhex(message["gif"])), format="gif")
        return {message["clip"]: video, **message["at"]}
    return {message["picture"]: wandb.Image(PIL.Image.open(io.BytesIO(bytes.fromhex(message["png"]))))}


def deliver(run: Any, messages: queue.SimpleQueue, step_key: str) -> int:
    delivered = 0
    try:
        # A metric rather than `step=`, because W&B drops steps that go back, as they do after a resume.
        run.define_metric("*", step_metric=step_key)
        while "exit_code" not in (message := messages.get()):
            if "row" in message:
                run.log(message["row"])
            elif "summary" in message:
                run.summary.update(message["summary"])
            else:
                run.log(media(message))
            delivered += 1
        run.finish(exit_code=message["exit_code"])
    except TimeoutError:
        return UPLOAD_UNFINISHED
    except Exception:  # W&B's own service has gone, as it does when a whole job is sent SIGTERM
        say(str(delivered))
        return SERVICE_LOST
    return 0


if __name__ == "__main__":
    os._exit(main())  # the client's exit hook would wait for an unreachable server
