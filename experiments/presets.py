"""How much of each experiment to run: as published, as a CPU allows, in minutes, or in seconds."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np


@dataclass(frozen=True)
class Sweep:
    """One curve of the variational paper. The defaults are those of its Table 2; `rows` caps each split.

    With `decay` the rate falls to zero over the last third of the steps, so that a short run ends at rest.
    With `start`, that sweep of one point is trained first, and every point goes on from it.
    """

    dataset: str
    method: str
    epochs: int
    batch_size: int = 1024
    rate: float = 1e-3
    largest: float = 50
    linear: bool = False
    points: int = 30
    dim: int | Literal["image"] = 2
    rows: int | None = None
    sigma: str | float = "constant"
    decay: bool = False
    start: "Sweep | None" = None

    @property
    def multipliers(self) -> np.ndarray:
        return (np.linspace if self.linear else np.geomspace)(1, self.largest, self.points)


class Mine(NamedTuple):
    """The most steps that MINE takes, and the rows of a step."""

    iterations: int = 50_000
    batch_size: int = 2048


@dataclass(frozen=True)
class Contest:
    """One block of the adversary paper's Table 1. The paper gives α and the seeds, but not the optimiser's settings.

    `test_share` replaces the dataset's own split.
    """

    dataset: str
    batch_size: int
    epochs: int
    splits: int = 1
    test_share: float | None = None
    group_in_inputs: bool = False
    hidden: tuple[int, ...] = (7,)
    dim: int = 3
    rows: int | None = None
    rate: float = 1e-2
    patience: int = 10
    alphas: tuple[float, ...] = (0.1, 1, 10, 100, 1000)
    seeds: int = 5
    whiten: tuple[bool, ...] = (False, True)
    methods: tuple[str, ...] = ("mlp", "ce-arl", "ce-optarl", "ent-arl", "ent-optarl", "certified")

    @property
    def label(self) -> str:
        return self.dataset + ", S in X" * self.group_in_inputs


@dataclass(frozen=True)
class Preset:
    """`mine` is keyed by dataset, or by "image" for Figure 5. Forests are fitted to every `forest_step`-th point."""

    sweeps: dict[str, Sweep]
    mine: dict[str, Mine]
    contests: tuple[Contest, ...]
    forest_step: int = 1
    umap: bool = True


def _changed(sweeps: dict[str, Sweep], changes: dict[str, dict[str, Any]]) -> dict[str, Sweep]:
    return {name: replace(sweep, **changes.get(name, {})) for name, sweep in sweeps.items()}


_COMPAS = Contest("compas", 256, 60, splits=3)
_GERMAN = Contest("german", 64, 60, splits=3, hidden=(15, 8), dim=2)

PAPER = Preset(
    sweeps={
        "adult-cfb": Sweep("adult", "cfb", 150),
        "adult-cpf": Sweep("adult", "cpf", 150),
        "compas-cfb": Sweep("compas", "cfb", 150, 64, 1e-4, linear=True),
        "compas-cpf": Sweep("compas", "cpf", 250, 64, 1e-4, largest=500),
        "mnist-cfb": Sweep("colored-mnist", "cfb", 250),
        "mnist-cpf": Sweep("colored-mnist", "cpf", 500),
        "mnist-example": Sweep("colored-mnist", "cpf", 500, 2048, points=1, dim="image"),
    },
    mine={"adult": Mine(), "compas": Mine(batch_size=463), "colored-mnist": Mine(), "image": Mine()},
    contests=(
        Contest("adult", 512, 40),
        _COMPAS,
        # The paper's form. Each of its accuracies is a multiple of 1/1,234, and that is a fifth of the rows.
        replace(_COMPAS, group_in_inputs=True, test_share=0.2),
        _GERMAN,
        replace(_GERMAN, group_in_inputs=True),
        Contest("acs-age", 512, 15, rows=30_000),
    ),
)

# A large γ from the start gives each colour a part of Y to itself, and training does not find the way back.
_FIRST_CPF = Sweep("colored-mnist", "cpf", 5, 128, 5e-3, points=1, decay=True)

# The tables are as in PAPER. The images get fewer points, and smaller batches, which need far fewer epochs.
CPU = replace(
    PAPER,
    sweeps=_changed(
        PAPER.sweeps,
        {
            "mnist-cfb": {"points": 12, "epochs": 15, "batch_size": 128, "rate": 2e-3},
            "mnist-cpf": {
                "points": 4,
                "epochs": 2,
                "batch_size": 128,
                "rate": 2e-3,
                "decay": True,
                "start": _FIRST_CPF,
            },
            "mnist-example": {
                "epochs": 1,
                "batch_size": 16,
                "rate": 1e-2,
                "rows": 12_000,
                "decay": True,
                "points": 2,
                "largest": 10,
            },
        },
    ),
    mine=PAPER.mine | {"colored-mnist": Mine(2000, 512), "image": Mine(200, 64)},
)

# The authors' noise and their scaling of COMPAS, on five points of each table's curves. Figures 3 and 4 have no images.
SIGMA = replace(
    CPU,
    sweeps=_changed(
        {name: replace(sweep, sigma=1.0, points=5) for name, sweep in CPU.sweeps.items() if "mnist" not in name},
        {name: {"dataset": "compas-by-priors"} for name in ("compas-cfb", "compas-cpf")},
    )
    | {"mnist-example": replace(CPU.sweeps["mnist-example"], sigma=1.0)},
    mine=CPU.mine | {"compas-by-priors": CPU.mine["compas"]},
)

# The same noise for coloured MNIST's CPF, as published but for the number of points. It is all of Figures 3 and 4 here.
SIGMA_IMAGES = replace(CPU, sweeps={"mnist-cpf": replace(PAPER.sweeps["mnist-cpf"], points=3, sigma=1.0)})

QUICK = Preset(
    sweeps=_changed(
        CPU.sweeps,
        {
            "adult-cfb": {"points": 10, "epochs": 60},
            "adult-cpf": {"points": 6, "epochs": 30, "rate": 3e-3},
            "compas-cfb": {"points": 10, "epochs": 30, "rate": 1e-3},
            "compas-cpf": {"points": 10, "epochs": 30, "rate": 1e-3},
            "mnist-cfb": {"points": 4, "epochs": 4, "rate": 3e-3, "rows": 20_000},
            "mnist-cpf": {"points": 4, "epochs": 2, "rate": 3e-3, "rows": 10_000, "start": None},
            "mnist-example": {"rows": 4_000},
        },
    ),
    mine=dict.fromkeys(PAPER.mine, Mine(500, 256)) | {"image": Mine(50, 64)},
    contests=tuple(
        replace(contest, epochs=contest.epochs // 3, splits=1, seeds=2, rows=10_000, whiten=(True,))
        for contest in PAPER.contests
        if not contest.group_in_inputs
    ),
    forest_step=10,
)

# Checks that the scripts run, on generated data. Its figures mean nothing.
_TABLE, _IMAGES = (Sweep(dataset, "cfb", 2, 32, points=2, rows=128) for dataset in ("demo", "generated-images"))
TINY = Preset(
    sweeps=dict.fromkeys(PAPER.sweeps, _TABLE)
    | {"mnist-example": replace(_IMAGES, method="cpf", epochs=1, points=1, dim="image", rows=32)},
    mine=dict.fromkeys(("demo", "image"), Mine(2, 16)),
    contests=(
        Contest("demo", 64, 2, rows=256, alphas=(0.1, 10), seeds=2, whiten=(True,), methods=("ce-arl", "ce-optarl")),
    ),
    forest_step=2,
    umap=False,
)

PRESETS = {"paper": PAPER, "cpu": CPU, "sigma": SIGMA, "sigma-images": SIGMA_IMAGES, "quick": QUICK, "tiny": TINY}
