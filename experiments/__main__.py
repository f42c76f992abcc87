"""`python -m experiments all --preset quick --out DIR`"""

import argparse
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import jax

from experiments.presets import PRESETS
from experiments.study import Study
from fairjax import InputError

NAMES = ("figure3", "figure4", "figure5", "figure6", "figure7", "figure8", "table1")


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m experiments", description="Redraw the papers' figures and table.")
    parser.add_argument("names", nargs="+", choices=("all", *NAMES))
    parser.add_argument("--preset", choices=tuple(PRESETS), default="quick")
    parser.add_argument(
        "--out", type=Path, required=True, help="a folder; what an earlier run finished there is reused"
    )
    options = parser.parse_args(arguments)
    try:
        study = Study(PRESETS[options.preset], options.out)
        for name in NAMES if "all" in options.names else options.names:
            import_module(f"experiments.{name}").run(study)
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    with suppress(AttributeError):  # only Linux says which cores this process may use
        jax.config.update("jax_num_cpu_devices", len(os.sched_getaffinity(0)))
    sys.exit(main())
