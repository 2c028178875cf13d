"""Packages that only one of Huddle's extras installs."""

from importlib.util import find_spec

from .errors import InputError

IMPORT_NAMES = {"scikit-learn": "sklearn", "pillow": "PIL"}


def require(extra: str, *packages: str) -> None:
    """Refuse to go on without them."""
    if missing := [name for name in packages if not find_spec(IMPORT_NAMES.get(name, name))]:
        raise InputError(f"This needs {' and '.join(missing)}. Install Huddle with its `{extra}` extra.")
