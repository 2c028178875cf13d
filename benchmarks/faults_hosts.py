"""Ray nodes as separate hosts on one Linux machine: each has its own network, processes and disks."""

import json
import os
import secrets
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil

SUBNET = "10.213.0"  # exists only inside the private network that `isolate` makes
HEAD = f"{SUBNET}.10"
DASHBOARD = f"http://{HEAD}:8265"
STORAGE = "/mnt/storage"  # only the head has it
NAMESPACES = ["unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]

# $1: the host's address, $2: the folder to mount as STORAGE, if any; the rest: the command.
BOOT = f"""
until ip link show eth0 >/dev/null 2>&1; do sleep 0.05; done
ip link set lo up && ip address add "$1/24" dev eth0 && ip link set eth0 up
mount -t tmpfs none /mnt && mkdir {STORAGE}
if [ -n "$2" ]; then mount --bind "$2" {STORAGE}; fi
mount -t tmpfs none /tmp && mount -t tmpfs none /dev/shm
mkdir "$HOME" && echo '{{}}' > "$HOME/ray_bootstrap_config.yaml" && cd "$HOME"
shift 2
"$@" || tail -n 20 /tmp/ray/session_latest/logs/*.{{log,err,out}}
"""


def isolate() -> None:
    """Run this script anew in a network that leads nowhere. Every process in it ends with the script."""
    if "HUDDLE_ISOLATED" not in os.environ:
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("RAY_", "WANDB_"))
        }
        environment |= {"HUDDLE_ISOLATED": "1", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        os.execvpe("unshare", [*NAMESPACES, *sys.orig_argv], environment)
    _ip("link set lo up")
    _ip("link add switch type bridge")
    _ip(f"address add {SUBNET}.1/24 dev switch")
    _ip("link set switch up")


class Host:
    """One node, started as the recipes start it, with Ray's default time-outs."""

    def __init__(self, number: int, role: str, logs: Path, storage: Path | None = None) -> None:
        self.number, self.role, self.logs, self.storage = number, role, logs, storage
        self.boot()

    def boot(self) -> None:
        self._was_unplugged = False
        address = f"{SUBNET}.{self.number}"
        command = [
            str(Path(sys.executable).with_name("ray")),
            "start",
            "--block",
            f"--node-ip-address={address}",
        ]
        command += ["--object-store-memory=200000000"]
        if self.role == "head":
            command += ["--head", "--num-cpus=0", "--dashboard-host=0.0.0.0"]
        else:
            command += [f"--address={HEAD}:6379", "--num-cpus=1", f"--resources={json.dumps({self.role: 1})}"]
        environment = os.environ | {
            "HOME": "/tmp/home",
            "GLOO_SOCKET_IFNAME": "eth0",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "none",
            "RAY_enable_metrics_collection": "0",
            "RAY_worker_niceness": "0",
        }
        with (self.logs / f"host-{self.number}.log").open("ab") as log:
            self._process = subprocess.Popen(
                [*NAMESPACES, "bash", "-ec", BOOT, "boot", address, str(self.storage or ""), *command],
                env=environment,
                stdout=log,
                stderr=log,
            )
        while Path(f"/proc/{self._process.pid}/ns/net").readlink() == Path("/proc/self/ns/net").readlink():
            time.sleep(0.01)
        self._cable = f"cable{self._process.pid}"
        peer = f"eth0 address 02:00:00:00:00:{self.number} netns {self._process.pid}"
        _ip(f"link add {self._cable} up type veth peer name {peer}")
        self.plug_in()

    def plug_in(self) -> None:
        _ip(f"link set {self._cable} master switch")

    def unplug(self) -> None:
        """Packets vanish, and neither side is told."""
        self._was_unplugged = True
        _ip(f"link set {self._cable} nomaster")

    def power_off(self) -> None:
        """No connection is closed, and the host's disks are gone."""
        self.unplug()
        self._process.kill()
        self._process.wait()

    def check(self) -> None:
        """Ray exits on a node that the head has given up. Start it again then, as a supervisor would."""
        if self._process.poll() in (None, -signal.SIGKILL):
            return
        if not self._was_unplugged:
            raise RuntimeError(f"Ray has exited on host {self.number}. See its log in {self.logs}.")
        print(f"Ray has exited on host {self.number}, and is started again.", flush=True)
        self.boot()

    def kill(self, title: str) -> None:
        """Kill the host's process whose command line holds `title`."""
        processes = psutil.Process(self._process.pid).children(recursive=True)
        next(
            p for p in processes if p.status() != psutil.STATUS_ZOMBIE and title in " ".join(p.cmdline())
        ).kill()


def _ip(arguments: str) -> None:
    subprocess.run(["ip", *arguments.split()], check=True)
