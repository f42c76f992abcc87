"""Whether the chosen method can do what is asked of it, known before any training."""

from collections.abc import Iterator

from fairjax.base import Layout
from fairjax.data.tasks import Arrays
from fairjax.errors import InputError
from fairjax.workflow.fitting import NOISY, Plan

FOR_IMAGES = ("cfb", "cpf", "vib", "beta-vae", "ppvae", "vfae")
WITHOUT_TARGET = ("certified", "cpf", "beta-vae", "ppvae", "vfae")
MANY_CATEGORICAL = 100


def check_method(plan: Plan, arrays: Arrays) -> None:
    if arrays.layout is None and plan.method not in FOR_IMAGES:
        raise InputError(
            f"the method {plan.method} reads tables, and these rows are images. "
            f"Add --method cfb, or another that reads images: {', '.join(FOR_IMAGES[1:])}."
        )
    if not plan.use_target and plan.method not in WITHOUT_TARGET:
        raise InputError(
            f"the method {plan.method} needs a target to train on. "
            f"Give one, or use a method that needs none: {', '.join(WITHOUT_TARGET)}."
        )


def unreachable_budget(plan: Plan) -> Iterator[str]:
    """A warning only, since the curve of measured gaps is still worth having."""
    if plan.method not in NOISY and plan.max_gap is not None and plan.max_gap < 1:
        yield (
            f"The method {plan.method} adds no noise, so no point will have a bound or meet the budget. "
            "For a bound, use the method certified."
        )


def slow_start(plan: Plan, layout: Layout | None) -> Iterator[str]:
    """A network compiles a piece for each categorical column. With a target, the default one reads only scores."""
    count = len(layout.categories) if layout else 0
    if count > MANY_CATEGORICAL and not (plan.method == "certified" and plan.use_target):
        yield (
            f"With {count:,} columns of categories or of 0 and 1, training can take minutes and gigabytes to start. "
            "Use fewer, or the method certified with a target."
        )
