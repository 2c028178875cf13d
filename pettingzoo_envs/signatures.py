"""The parameters of a user's function."""

import inspect
import sys
from collections.abc import Callable, Mapping
from typing import Any


def parameters_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Annotations are not evaluated, as they may name what only a type checker imports."""
    if sys.version_info < (3, 14):
        return inspect.signature(function).parameters
    from annotationlib import Format

    return inspect.signature(function, annotation_format=Format.STRING).parameters
