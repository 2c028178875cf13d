"""Removes needless work from a game that PettingZoo has converted from turns to parallel steps."""

from functools import partial
from typing import Any

from pettingzoo.utils.conversions import aec_to_parallel_wrapper
from pettingzoo.utils.wrappers import AssertOutOfBoundsWrapper, BaseWrapper, OrderEnforcingWrapper

# They only catch a caller's mistakes, which the adapter does not make, and they slow every attribute.
GUARDS = (OrderEnforcingWrapper, AssertOutOfBoundsWrapper)
# Packages in whose games `observe` changes nothing.
PURE_OBSERVERS = ("mpe2", "pettingzoo")


def streamline(env: Any) -> Any:
    """The same game, with the same results."""
    if type(env) is not aec_to_parallel_wrapper:
        return env
    while type(env.aec_env) in GUARDS:
        env.aec_env = env.aec_env.env  # pyright: ignore[reportAttributeAccessIssue]
    inner: Any = env.aec_env
    if not isinstance(inner, BaseWrapper) and type(inner).__module__.partition(".")[0] in PURE_OBSERVERS:
        inner.last = partial(inner.last, observe=False)  # the converter throws that observation away
    return env
