"""Modules that a released fairjax named in its pickles, and where their classes live today."""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

MOVED = {"fairjax.workflow.model": "fairjax.encoder.model", "fairjax.tables": "fairjax.releasing"}


def register() -> None:
    """Let the old names be imported. Each loads its new home only when a class is asked of it."""
    for old, new in MOVED.items():
        vars(sys.modules.setdefault(old, ModuleType(old)))["__getattr__"] = partial(_find, new)


def _find(module: str, name: str) -> Any:
    if name.startswith("_"):  # as asked by tools that walk every module
        raise AttributeError(name)
    return getattr(import_module(module), name)
