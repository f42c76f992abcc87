"""What each method says of itself, so that no other room has to know one by name."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np

from fairjax.base import Method

Builder = TypeVar("Builder", bound=Callable[..., Method])


class Schedule(NamedTuple):
    batch_size: int
    epochs: int

    @classmethod
    def of_steps(cls, steps: int, rows: int, batch_size: int, most_epochs: int) -> "Schedule":
        """About this number of steps, whatever the size of the table."""
        return cls(batch_size, int(np.clip(math.ceil(steps / max(rows // batch_size, 1)), 2, most_epochs)))


def paper_schedule(rows: int, epochs: int | None, on_estimates: bool) -> Schedule:
    """The papers' 150 epochs of Adult are 4,650 steps."""
    size = int(np.clip(2 ** int(math.log2(max(rows // 24, 1))), 64, 1024))
    return Schedule(size, epochs) if epochs else Schedule.of_steps(4650, rows, size, 150)


@dataclass(frozen=True)
class Entry:
    """A method, as the command line and FairEncoder see it.

    Attributes:
        build: makes the `Method` from its options.
        output: `noisy` (a mean plus Gaussian noise), `levels`, or `plain` (other numbers, which nothing can bound).
        needs_target: whether it cannot train without a target.
        reads_group: whether its encoder is given the group, so that a release needs that column.
        reads_images: whether it takes images as well as tables.
        decodes: whether `fairjax.decode` can turn its output back into rows.
        in_input_units: whether its output is the input's own columns, changed. It then reads numbers only.
        reads_bins: whether it reads each column as a few ranges or sets of labels, as a scorecard does.
        table_options: the options that the command line and FairEncoder use in place of the defaults of `build`.
        on_estimates: with a target, it reads the trees' estimates in place of the columns, built with these options.
        points: how many points a curve has by default.
        holdout: the share of rows that it holds out by default, if that is not the usual one.
        schedule: from the number of rows, the epochs that were asked for and whether it reads estimates.
    """

    build: Callable[..., Method]
    output: Literal["noisy", "levels", "plain"] = "plain"
    needs_target: bool = True
    reads_group: bool = False
    reads_images: bool = False
    decodes: bool = False
    in_input_units: bool = False
    reads_bins: bool = False
    table_options: Mapping[str, Any] = field(default_factory=dict)
    on_estimates: Mapping[str, Any] | None = None
    points: int = 16
    holdout: float | None = None
    schedule: Callable[[int, int | None, bool], Schedule] = paper_schedule

    @classmethod
    def of_method(cls, method: Method) -> "Entry":
        """For a user's own, which is already built."""
        return cls(lambda layout=None: method, "noisy", needs_target=False, reads_images=True)

    @property
    def columns_as(self) -> dict[str, Any]:
        """The fields of a `Task` that say how it wants a table's columns encoded."""
        return {"all_numbers": self.in_input_units, "with_cuts": self.reads_bins}

    def options(self, **given: Any) -> dict[str, Any]:
        """Every plain option of `build`, so that a stored model does not depend on later defaults.

        Those `given` replace the defaults, unless they are None or the method has no such option.
        """
        defaults = {name: slot.default for name, slot in inspect.signature(self.build).parameters.items()}
        defaults |= {**self.table_options, "name": None}  # a stored model goes by its name in the catalogue
        chosen = {name: default if given.get(name) is None else given[name] for name, default in defaults.items()}
        return {name: list(v) if isinstance(v, tuple) else v for name, v in chosen.items() if v is not None}


CATALOGUE: dict[str, Entry] = {}
NAMES: dict[str, Callable[..., Method]] = {}


def catalogued(**traits: Any) -> Callable[[Builder], Builder]:
    """List a function that builds a method, under its own name with hyphens. `traits` are fields of `Entry`."""

    def add(build: Builder) -> Builder:
        name = build.__name__.replace("_", "-")
        CATALOGUE[name], NAMES[name] = Entry(build, **traits), build
        return build

    return add


def names_where(test: Callable[[Entry], bool]) -> str:
    """The methods that a message can offer."""
    return ", ".join(sorted(name for name, entry in CATALOGUE.items() if test(entry)))
