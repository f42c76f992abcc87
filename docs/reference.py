"""The Python reference, as Markdown, from the signatures and docstrings of the public names."""

import dataclasses
import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any

import fairjax
from fairjax.options import DECLARED

MEMBERS = {
    "FairEncoder": [member for member in vars(fairjax.FairEncoder) if not member.startswith(("_", "set_"))],
    "Batch": ["take"],
    "Curve": ["model", "take", "to_dict"],
}
SECTIONS = {
    "Tables": ("release_table", "release_spark", "audit_table", "FairEncoder", "load"),
    "Curves": ("Batch", "Layout", "Method", "train", "sweep", "Curve", "encode", "decode", "evaluate", "plot"),
    "Losses": ("losses",),
    "Adversaries": ("adversary",),
    "Methods": ("methods",),
    "Measures": ("evaluation",),
    "Bounds": ("certify", "certify_levels", "Certificate"),
    "Data": ("datasets", "from_tfds"),
    "Errors": ("InputError", "BudgetError", "FairjaxWarning"),
}
HEADINGS = ("Args", "Attributes", "Returns", "Raises", "Example")
SECTION = re.compile(rf"^({'|'.join(HEADINGS)}):\n((?: .*\n|\n)+)", re.M)
OPTIONS = {f"{declared.help}." for declared in DECLARED.values()}


def reference(*, full: bool = False) -> Iterator[str]:
    """Unless it is `full`, it leaves the examples to the source, and says shared arguments once."""
    for title, names in SECTIONS.items():
        entries = dict(entry for name in names for entry in public(name))
        counts = Counter(item for value in entries.values() for item in items(parts_of(value).get("Args", "")))
        common = (item for item, count in counts.items() if count > 2 and "," not in item[0])
        shared = [item for item in common if not full and item[1] not in OPTIONS]
        yield f"## {title}\n"
        if shared:
            yield f"Unless a function below says otherwise:\n\n{bullets(shared)}"
        for name, value in entries.items():
            yield f"{'####' if name.partition('.')[0] in MEMBERS and '.' in name else '###'} `{name}`\n"
            yield from entry(name, value, shared, full)


def public(name: str) -> Iterator[tuple[str, Any]]:
    """A function; a class and its own methods; or all those of a module."""
    value = fairjax
    for part in name.split("."):
        value = getattr(value, part)
    if inspect.ismodule(value):
        yield from (found for member in value.__all__ for found in public(f"{name}.{member}"))
    elif callable(value):
        yield name, value
        for member in MEMBERS.get(name, ()):
            yield f"{name}.{member}", getattr(value, member)


def entry(name: str, value: Any, shared: list[tuple[str, str]], full: bool) -> Iterator[str]:
    if callable(value) and not (isinstance(value, type) and issubclass(value, Exception)):
        yield f"`{name.rpartition('.')[2]}{signature(value)}`\n"
    parts = parts_of(value)
    for heading, text in parts.items():
        if heading in ("Args", "Attributes"):
            own = [item for item in items(text) if full or not (item in shared or item[1] in OPTIONS)]
            yield from ["Attributes:\n"] * (heading == "Attributes") + [bullets(own)] * bool(own)
            if not full and any(meaning in OPTIONS for _, meaning in items(text)):
                yield "[Options](options.md) explains the keywords.\n"
        elif heading == "Example":
            yield from [f"```pycon\n{text}\n```\n"] * full
        else:
            yield f"{f'**{heading}:** ' * bool(heading)}{escaped(text)}\n"


def signature(value: Any) -> inspect.Signature:
    """Without annotations, since the docstrings give the shapes."""
    declared = inspect.signature(value.__init__ if dataclasses.is_dataclass(value) else value)
    slots = [slot for slot in declared.parameters.values() if slot.name != "self"]
    defaults = (Named(slot.default.__name__) if inspect.isfunction(slot.default) else slot.default for slot in slots)
    return inspect.Signature(
        [slot.replace(annotation=slot.empty, default=default) for slot, default in zip(slots, defaults, strict=True)]
    )


class Named(str):
    """A default that is shown by its name."""

    __repr__ = str.__str__


def parts_of(value: Any) -> dict[str, str]:
    """A docstring's text under each heading, such as `Args`. All the rest is under ""."""
    docstring = f"{inspect.getdoc(value)}\n"
    found = {heading: textwrap.dedent(text).strip() for heading, text in SECTION.findall(docstring)}
    return {"": SECTION.sub("", docstring).strip()} | {name: found[name] for name in HEADINGS if name in found}


def items(text: str) -> list[tuple[str, str]]:
    return re.findall(r"^(\S[^:]*): (.*)", re.sub(r"\n +", " ", text), re.M)


def bullets(named: list[tuple[str, str]]) -> str:
    return "".join(f"- `{name}`: {escaped(meaning)}\n" for name, meaning in named)


def escaped(text: str) -> str:
    return re.sub(r"(`[^`]*`)|([*<]|(?<=\])\()", lambda found: found[1] or f"\\{found[2]}", text)
