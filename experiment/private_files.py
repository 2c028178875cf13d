"""The files that are never copied into a run or uploaded."""

from fnmatch import fnmatch

SECRET_NAMES = (
    *("*.env", "*.pem", "*.key", "*.p12", "*.pfx", "id_rsa*", "id_ecdsa*", "id_ed25519*", "_netrc"),
    *("auth_token", "ray_token", "credentials", "credentials.json", "secrets", "kubeconfig"),
)


def is_private(name: str) -> bool:
    """Whether a file or folder of this name is hidden, as .env is, or looks like a key."""
    return name.startswith(".") or any(fnmatch(name.lower(), pattern) for pattern in SECRET_NAMES)
