"""How the command line writes an option, or a command, in a message."""

import shlex
from typing import Any


def as_flag(name: str, value: Any = None) -> str:
    if name in ("release", "export", "certify"):
        return f"`fairjax {name}`"
    flag = name.replace("_", "-")
    if value is None or isinstance(value, bool):
        return f"--no-{flag}" if value is False else f"--{flag}"
    return f"--{flag} {shlex.quote(','.join(value) if isinstance(value, list) else str(value))}"
