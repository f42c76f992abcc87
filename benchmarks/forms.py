"""The ways in which PyTorch trains a curve."""

from typing import NamedTuple


class Form(NamedTuple):
    """A form runs in one process with a thread for each core, unless it is `per_core`."""

    title: str
    loader: bool = False
    stacked: bool = False
    compiled: bool = False
    per_core: bool = False
    graphed: bool = False


FORMS = {
    "loader": Form("one by one, DataLoader", loader=True),
    "tuned": Form("one by one, tuned"),
    "stacked": Form("stacked", stacked=True),
    "compiled": Form("one by one, compiled", compiled=True),
    "stacked-compiled": Form("stacked, compiled", stacked=True, compiled=True),
}
FORMS |= {
    f"{name}-per-core": form._replace(title=f"{form.title}, a process per core", per_core=True)
    for name, form in FORMS.items()
    if not form.loader
}
FORMS["graphed"] = Form("stacked, compiled, replayed as a CUDA graph", stacked=True, compiled=True, graphed=True)


def usual_forms(device: str) -> list[str]:
    """On a CPU, compiling takes most of a run, so only the forms with a process per core are compiled unless asked."""
    if device == "cpu":
        return [name for name, form in FORMS.items() if form.per_core or not form.compiled]
    return [name for name, form in FORMS.items() if device == "cuda" and not form.per_core]


def best_form(device: str) -> str | None:
    """The one to race if there is time for one only. The baselines do not run on a TPU."""
    return {"cpu": "stacked-compiled-per-core", "cuda": "graphed"}.get(device)
