"""Write the table of the methods' defaults in methods.md from the catalogue: `python -m docs.generate`."""

import re
from pathlib import Path

import fairjax.methods  # noqa: F401  # fills the catalogue
from fairjax.methods.catalogue import CATALOGUE, Entry

PAGE = Path(__file__).with_name("methods.md")
MARKED = re.compile(r"(?<=<!-- defaults -->\n).*?(?=<!-- end -->)", re.DOTALL)
HEAD = ("Method", "Needs T", "Can be certified", "Is given S", "Points", "Multipliers", "Rows a step", "Steps")
ROWS = 30_000


def row(name: str, entry: Entry) -> tuple[str, ...]:
    ends, estimates = entry.build().multipliers, entry.on_estimates is not None
    size, epochs = entry.schedule(ROWS, None, estimates)
    return (
        f"`{name}`",
        "yes" if entry.needs_target else "no",
        "no" if entry.output == "plain" else "yes",
        "always" if entry.reads_group else "with `--read-group`" if estimates else "never",
        str(entry.points),
        " to ".join(f"{end:g}" for end in dict.fromkeys(ends)),
        "the whole sample" if size >= ROWS else f"{size:,}",
        f"{epochs * max(ROWS // size, 1):,}",
    )


def rewritten(page: str) -> str:
    rows = [HEAD, ("---",) * len(HEAD), *(row(name, entry) for name, entry in sorted(CATALOGUE.items()))]
    return MARKED.sub("\n" + "".join(f"| {' | '.join(cells)} |\n" for cells in rows) + "\n", page)


if __name__ == "__main__":
    PAGE.write_text(rewritten(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
