"""Keeping keys out of uploads and job records, which everybody who holds the cluster's token can read."""

import netrc
import os
import re
from contextlib import suppress
from pathlib import Path

from ...experiment.errors import InputError

SECRET_VARIABLES = (
    "WANDB_API_KEY",
    "RAY_AUTH_TOKEN",
    "AWS_SECRET_ACCESS_KEY",
    "AWS_SESSION_TOKEN",
    "HF_TOKEN",
)
SECRET_PATTERNS = {
    "a private key": re.compile(rb"-----BEGIN [A-Z ]*PRIVATE KEY-----"),
    "a URI with a password": re.compile(rb"://[^\s/:@'\"{}$]+:(?!\d+/)[^\s@'\"{}$]+@"),
}
MIN_SECRET_LENGTH = 16  # a shorter value would turn up by chance


def token_file() -> Path:
    return Path(os.environ.get("RAY_AUTH_TOKEN_PATH") or Path.home() / ".ray" / "auth_token")


class SecretGuard:
    """Knows this user's keys, and refuses any content that holds one."""

    def __init__(self) -> None:
        secrets = {f"the value of {name}": os.environ.get(name, "") for name in SECRET_VARIABLES}
        with suppress(OSError, ValueError):
            secrets["the Ray token"] = token_file().read_text()
        with suppress(OSError, ValueError, netrc.NetrcParseError):
            hosts = netrc.netrc(os.environ.get("NETRC") or Path.home() / ".netrc").hosts
            secrets |= {f"the key for {host}": password or "" for host, (_, _, password) in hosts.items()}
        self._patterns = SECRET_PATTERNS | {
            what: re.compile(re.escape(os.fsencode(secret.strip())))
            for what, secret in secrets.items()
            if len(secret.strip()) >= MIN_SECRET_LENGTH
        }

    def check(self, content: bytes, where: str) -> None:
        for what, pattern in self._patterns.items():
            if pattern.search(content):
                raise InputError(
                    f"{where} holds {what}, which every user of the cluster could then read. "
                    "Remove it, and give keys to the nodes through their own environment."
                )
