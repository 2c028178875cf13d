"""Generated tracks, and the files that they are saved as. K rollouts, S plays, N agents."""

import io
from typing import NamedTuple

import numpy as np

from ...experiment.errors import InputError
from ...experiment.spreadsheet_text import inert

FORMATS = (".csv", ".parquet", ".npz")


class Forecast(NamedTuple):
    """Positions are in the data's unit, with NaN for an empty slot."""

    burn_in: np.ndarray  # [S, seen, N, 2]
    xy: np.ndarray  # [K, S, frames, N, 2]: what follows the burn-in
    goals: np.ndarray | None  # [K, S, frames, N, 2]: the centre of the cell that guided each step
    labels: np.ndarray | None  # int [K, S, frames, N], in their place, if goals are labels
    # What a table calls each agent [S, N], and the recording [S] and game [S] of each play.
    names: np.ndarray | None = None
    sequences: np.ndarray | None = None
    groups: np.ndarray | None = None

    def as_file(self, suffix: str) -> bytes:
        """Each rollout with its burn-in, in a form that Huddle can read as data."""
        check_format(suffix)
        arrays, file = self._sequences(), io.BytesIO()
        if suffix.lower() == ".npz":
            texts = {title: each[arrays["source"]] for title, each in self._texts().items()}
            np.savez(file, allow_pickle=False, **arrays, **texts)
            return file.getvalue()

        import pyarrow as pa
        from pyarrow import csv, parquet

        sequence, frame, agent = rows = np.nonzero(~np.isnan(arrays["xy"][..., 0]))
        columns = {"sequence": sequence, "frame": frame, "agent": agent}
        columns |= dict(zip("xy", arrays["xy"][rows].T, strict=True))
        columns |= {"source": arrays["source"][sequence], "generated": (frame >= self.burn_in.shape[1]) * 1}
        if "goals" in arrays:
            columns |= dict(zip(("goal_x", "goal_y"), arrays["goals"][rows].T, strict=True))
        if "goal_labels" in arrays:
            columns["goal_label"] = arrays["goal_labels"][rows]
        table = pa.table({name: pa.array(values, from_pandas=True) for name, values in columns.items()})
        for title, texts in self._texts().items():
            cells = [inert(text) if suffix.lower() == ".csv" else text for text in texts.ravel().tolist()]
            place = columns["source"] * texts.shape[1] + agent if texts.ndim == 2 else columns["source"]
            table = table.append_column(title, pa.array(cells).take(place))
        (csv.write_csv if suffix.lower() == ".csv" else parquet.write_table)(table, file)
        return file.getvalue()

    def _texts(self) -> dict[str, np.ndarray]:
        texts = {"agent_name": self.names, "source_sequence": self.sequences, "source_group": self.groups}
        return {
            title: each.astype(str) for title, each in texts.items() if each is not None and any(each.flat)
        }

    def _sequences(self) -> dict[str, np.ndarray]:
        """[S K, seen + frames, N, ...]: the rollouts of a play follow each other."""
        rollouts, plays = self.xy.shape[:2]

        def after(start: np.ndarray, generated: np.ndarray) -> np.ndarray:
            both = np.concatenate([start[:, None].repeat(rollouts, 1), generated.swapaxes(0, 1)], 2)
            return both.reshape(plays * rollouts, *both.shape[2:]).astype(np.float32, copy=False)

        arrays = {"xy": after(self.burn_in, self.xy), "source": np.arange(plays).repeat(rollouts)}
        nothing = np.full_like(self.burn_in, np.nan)
        if self.goals is not None:
            arrays["goals"] = after(nothing, self.goals)
        if self.labels is not None:
            arrays["goal_labels"] = after(nothing[..., 0], self.labels)
        return arrays


def check_format(suffix: str) -> None:
    if suffix.lower() not in FORMATS:
        raise InputError(f"Tracks are saved as {', '.join(FORMATS)}, not as {suffix or 'a bare name'}.")
