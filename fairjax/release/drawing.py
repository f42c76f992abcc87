"""Turning rows into the representation that may be handed over."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairjax.certificate.outputs import LevelOutput, Output
from fairjax.checks.drift import Drift
from fairjax.checks.holding import Watch
from fairjax.checks.points import RELEASED_BEFORE, point_notes, rows_digest
from fairjax.encoder.model import Model
from fairjax.messages import Note
from fairjax.release.ids import Ids
from fairjax.release.noise import add_noise, fresh_noise, keyed_noise
from fairjax.sample import Sample, one_hot


class Release:
    """One release from one point, drawn a chunk at a time. It remembers the ids and the look of the rows so far."""

    def __init__(self, model: Model, point: int) -> None:
        self.model, self.point = model, point
        self.watch = Watch(model, point)
        self._digest = 0
        self._drift, self._ids = Drift(model.columns.schema, model.profile), Ids(model.exact_keys)

    def draw(
        self,
        frame: pd.DataFrame,
        source: str,
        ids: pd.Series | None = None,
        kept: pd.DataFrame | None = None,
        familiar: np.ndarray | None = None,
    ) -> np.ndarray:
        """The rows' representation: levels as integers, and anything else in float64.

        With `ids`, an unchanged person always gets the same noise. `kept` is what goes out beside the representation.
        `familiar` is the encoded features, if they hold nothing new; the frame then needs only the other columns.
        """
        rows = self.model.rows_of(frame, source, familiar)
        output = self.model.output(rows, self.point, source)
        keys = None if ids is None or not np.any(output.sigma) else self._ids.keys(ids, frame, source)
        self._drift.add(rows.x, frame if familiar is None else None)
        if self.model.digest is not None:
            self._digest = (self._digest + rows_digest(rows.x)) % 2**64
        self.watch.add(frame, source, output, kept)
        y = self._noisy(output, rows, keys)
        return self.model.columns.schema.decode(y).to_numpy() if self.model.in_input_units else y

    def _noisy(self, output: Output, rows: Sample, keys: list[str] | None) -> np.ndarray:
        if not np.any(output.sigma):
            return output.values.astype(np.int64 if isinstance(output, LevelOutput) else np.float64)
        if keys is None:
            return add_noise(output.values, output.sigma, fresh_noise(*output.values.shape))
        # All that the mean depends on is in the key, or two releases with equal noise would differ by the means alone.
        read = [rows.x, *([one_hot(rows.groups, rows.group_count)] if self.model.encoder.needs_group else [])]
        read += [rows.given.t] if rows.given else []
        noise = keyed_noise(self.model.secret, self.point, keys, np.hstack(read), output.values.shape[1])
        return add_noise(output.values, output.sigma, noise)

    def notes(self, source: str, *, shuffled: bool = False) -> Iterator[Note]:
        """All that is known against the release, once every row is drawn."""
        yield from self.model.lasting_notes
        yield from point_notes(self.model, self.point)
        if self._digest == self.model.digest:
            yield RELEASED_BEFORE(source=source)
        yield from self._ids.notes
        yield from self._drift.novelties(source)
        if not self.model.claim(self.point).counted:
            yield from self._drift.shifts(source, checked=self.watch.checks_bound)
        yield from self.watch.notes(source, shuffled=shuffled)
