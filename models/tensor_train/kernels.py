"""A whole rollout of the tensor-train network and its gradient, compiled for the CPU.

Torch spends most of a step this small on dispatch. Here the batch is the last axis, so that loops vectorise.
T steps, D features, H hidden units, G gates' rows, R rank, S entries of the state, B series.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

ZERO, HALF, ONE = np.float32(0), np.float32(0.5), np.float32(1)
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
_kernel = njit(cache=True, nogil=True, **_OPTIONS)  # pyright: ignore[reportCallIssue]
_part = njit(no_cpython_wrapper=True, **_OPTIONS)  # pyright: ignore[reportCallIssue]


class Weights(NamedTuple):
    leading: np.ndarray  # [R + (order - 2) R R, S]: all cores but the last; no rows at order 1
    last: np.ndarray  # [G, D + R S]: the input's weights beside the last core
    readout: np.ndarray  # [D, D + 1 + H]


class Tape(NamedTuple):
    """What a rollout leaves for its gradient. All of it starts at zero."""

    state: np.ndarray  # [T + 1, D + 1 + lags H, B]: x, 1 and the hidden vectors; s is its last S rows
    matrices: np.ndarray  # [T, rows of `leading`, B]: M_1(s) to M_(P-1)(s)
    carried: np.ndarray  # [T, max(1, order - 1), R, B]: their running product
    gates: np.ndarray  # [T, G, B], after their activations
    cell: np.ndarray  # [T + 1, H B]
    read: np.ndarray  # [T, D + 1 + H, B]: the readout's input


@_part
def _tanh(x: np.float32) -> np.float32:
    """Lambert's fraction at x / 2, doubled. It is good to float32's precision, and vectorises."""
    half = min(max(HALF * x, np.float32(-4.5)), np.float32(4.5))
    square = half * half
    p = half * (np.float32(135135) + square * (np.float32(17325) + square * (np.float32(378) + square)))
    q = np.float32(135135) + square * (
        np.float32(62370) + square * (np.float32(3150) + square * np.float32(28))
    )
    return (p + p) * q / (p * p + q * q)


@_part
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    flat, out = source.reshape(-1), target.reshape(-1)
    for i in range(len(flat)):
        out[i] = flat[i]


@_part
def _add(source: np.ndarray, target: np.ndarray) -> None:
    flat, out = source.reshape(-1), target.reshape(-1)
    for i in range(len(flat)):
        out[i] += flat[i]


@_part
def _products(x: np.ndarray, carried: np.ndarray, s: np.ndarray, out: np.ndarray) -> None:
    """out [D + R S, B] = x, then carried [R, B] times s [S, B]"""
    _copy(x, out)
    for r in range(len(carried)):
        block = out[len(x) + r * len(s) :]
        for i in range(len(s)):
            for b in range(s.shape[1]):
                block[i, b] = carried[r, b] * s[i, b]


@_part
def _lstm(gates: np.ndarray, before: np.ndarray, cell: np.ndarray, hidden: np.ndarray) -> None:
    """gates [4, H B] are activated in place."""
    for gate in range(4):
        scale, shift = (ONE, ZERO) if gate == 1 else (HALF, HALF)  # a sigmoid is a shifted tanh
        for i in range(len(cell)):
            gates[gate, i] = shift + scale * _tanh(scale * gates[gate, i])
    for i in range(len(cell)):
        cell[i] = gates[2, i] * before[i] + gates[0, i] * gates[1, i]
        hidden[i] = gates[3, i] * _tanh(cell[i])


@_part
def _lstm_gradient(
    gates: np.ndarray,
    before: np.ndarray,
    cell: np.ndarray,
    d_hidden: np.ndarray,
    d_cell: np.ndarray,
    out: np.ndarray,
) -> None:
    """`out` [4, H B] is for the gates before their activations. `d_cell` moves one step back."""
    for i in range(len(cell)):
        read, squashed = gates[3, i], _tanh(cell[i])
        d_cell[i] += d_hidden[i] * read * (ONE - squashed * squashed)
        out[3, i] = d_hidden[i] * squashed * read * (ONE - read)
    for i in range(len(cell)):
        write, candidate, d = gates[0, i], gates[1, i], d_cell[i]
        out[0, i] = d * candidate * write * (ONE - write)
        out[1, i] = d * write * (ONE - candidate * candidate)
    for i in range(len(cell)):
        d_cell[i] *= gates[2, i]
        out[2, i] = d_cell[i] * before[i] * (ONE - gates[2, i])


@_kernel
def roll_out(weights: Weights, given: np.ndarray, tape: Tape, products: np.ndarray, out: np.ndarray) -> None:
    """given [at most T, D, B] -> out [T, D, B]. `products` [D + R S, B] is scratch space."""
    steps, features, batch = out.shape
    head, width = features + 1, len(tape.read[0]) - features - 1
    rank, first_row = tape.carried.shape[2], tape.state.shape[1] - weights.leading.shape[1]
    for t in range(steps):
        state, matrices, carried, gates = tape.state[t], tape.matrices[t], tape.carried[t], tape.gates[t]
        _copy(given[t] if t < len(given) else out[t - 1], state)
        for b in range(batch):
            state[features, b] = carried[0, 0, b] = ONE
        if len(matrices):
            np.dot(weights.leading, state[first_row:], matrices)
            _copy(matrices[:rank], carried[0])
        for core in range(1, len(carried)):
            matrix = matrices[rank + (core - 1) * rank * rank :]
            for i in range(rank):
                for j in range(rank):
                    for b in range(batch):
                        carried[core, j, b] += carried[core - 1, i, b] * matrix[i * rank + j, b]
        _products(state[:features], carried[-1], state[first_row:], products)
        np.dot(weights.last, products, gates)

        read = tape.read[t]
        hidden = read[head:].reshape(-1)
        if len(gates) > width:
            _lstm(gates.reshape(4, -1), tape.cell[t], tape.cell[t + 1], hidden)
        else:
            flat = gates.reshape(-1)
            for i in range(len(hidden)):
                hidden[i] = _tanh(flat[i])
        _copy(state[:head], read)
        np.dot(weights.readout, read, out[t])
        _copy(read[head:], tape.state[t + 1][head:])
        _copy(state[head : len(state) - width], tape.state[t + 1][head + width :])


@_kernel
def roll_back(
    weights: Weights,
    given: int,
    tape: Tape,
    d_out: np.ndarray,
    d: Tape,
    scratch: Weights,
    products: np.ndarray,
    total: Weights,
) -> None:
    """Add the weights' gradient to `total`. `d` is a tape of one step, for the gradients of a step's parts.

    `d_out` [T, D, B] gains what flows back through predictions that were read as input.
    """
    steps, features, batch = d_out.shape
    head, width = features + 1, len(tape.read[0]) - features - 1
    rank, first_row = tape.carried.shape[2], tape.state.shape[1] - weights.leading.shape[1]
    d_matrices, d_carried, d_gates, d_read = d.matrices[0], d.carried[0], d.gates[0], d.read[0]
    for t in range(steps - 1, -1, -1):
        state, matrices, carried, read = tape.state[t], tape.matrices[t], tape.carried[t], tape.read[t]
        d_state, d_later = d.state[t % 2], d.state[1 - t % 2]
        s, d_s = state[first_row:], d_state[first_row:]
        np.dot(d_out[t], read.T, scratch.readout)
        _add(scratch.readout, total.readout)
        np.dot(weights.readout.T, d_out[t], d_read)
        _add(d_later[head : head + width], d_read[head:])

        d_hidden = d_read[head:].reshape(-1)
        if len(d_gates) > width:
            gates, cell = tape.gates[t].reshape(4, -1), tape.cell
            _lstm_gradient(gates, cell[t], cell[t + 1], d_hidden, d.cell[0], d_gates.reshape(4, -1))
        else:
            hidden, flat = read[head:].reshape(-1), d_gates.reshape(-1)
            for i in range(len(hidden)):
                flat[i] = d_hidden[i] * (ONE - hidden[i] * hidden[i])
        _products(state[:features], carried[-1], s, products)
        np.dot(d_gates, products.T, scratch.last)
        _add(scratch.last, total.last)
        np.dot(weights.last.T, d_gates, products)  # now their gradient

        d_state.fill(ZERO)
        d_carried.fill(ZERO)
        last, d_last = carried[-1], d_carried[-1]
        for r in range(rank):
            block = products[features + r * len(s) :]
            for i in range(len(s)):
                for b in range(batch):
                    d_s[i, b] += block[i, b] * last[r, b]
                    d_last[r, b] += block[i, b] * s[i, b]
        _add(products[:features], d_state)
        _add(d_read[:features], d_state)
        _add(d_later[head + width :], d_state[head:])
        for core in range(len(carried) - 1, 0, -1):
            start = rank + (core - 1) * rank * rank
            for i in range(rank):
                for j in range(rank):
                    row = start + i * rank + j
                    for b in range(batch):
                        d_matrices[row, b] = d_carried[core, j, b] * carried[core - 1, i, b]
                        d_carried[core - 1, i, b] += d_carried[core, j, b] * matrices[row, b]
        if len(matrices):
            _copy(d_carried[0], d_matrices)
            np.dot(d_matrices, s.T, scratch.leading)
            _add(scratch.leading, total.leading)
            np.dot(weights.leading.T, d_matrices, products[: len(s)])
            _add(products[: len(s)], d_s)
        if t >= given:
            _add(d_state[:features], d_out[t - 1])
