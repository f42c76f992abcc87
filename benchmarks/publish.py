"""Rewrite the marked tables of docs/benchmarks.md from the saved results. A table without results is left as it is."""

import re
from pathlib import Path

from benchmarks import results, tables, whole_table
from benchmarks.results import Results

MARKED = re.compile(r"(<!-- table: (?P<name>[\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
SOURCES = (
    "whole_table",
    "levels",
    "scores",
    "scorecards",
    "exports",
    "classes",
    "erase",
    "quality",
    "peers",
    "job",
    "speed",
    "kernels",
    "boosting",
    "scale",
)
TABLES = {
    "whole-kept": ("whole_table", whole_table.kept_table),
    "whole-peers": ("whole_table", whole_table.peers_table),
    "whole-cost": ("whole_table", whole_table.cost_table),
    "speed": ("speed", tables.speed),
    "forms": ("speed", tables.forms),
    "rate": ("speed", tables.rate),
    "kernels": ("kernels", tables.kernel_gains),
    "boosting": ("boosting", tables.boosting),
    "job": ("job", tables.job),
    "job-costs": ("job", tables.job_costs),
    "scale": ("scale", tables.scale),
    "levels": ("levels", tables.levels),
    "scores": ("scores", tables.given_scores),
    "scorecards": ("scorecards", tables.scorecards),
    "exports": ("exports", tables.exports),
    "classes": ("classes", tables.classes),
    "erase": ("erase", tables.erase),
    "quality": ("quality", tables.quality),
    "peers": ("peers", tables.peers),
}


def machines(block: str, folder: Path) -> str:
    """Each machine once, with the results that come from it. Those that were not run again stay where they were."""
    rows = re.findall(r"^\| (`.*?) \| (.*?) \| (.*?) \|$", block, re.MULTILINE)
    found = {name: (hardware, versions) for names, hardware, versions in rows for name in re.findall(r"\w+", names)}
    for source in SOURCES:
        if (saved := Results(folder, source)).entries:
            found[source] = tables.machine(saved)
    lines = []
    for hardware in dict.fromkeys(hardware for hardware, _ in found.values()):
        names = [name for name in found if found[name][0] == hardware]
        versions = dict.fromkeys(version for name in names for version in found[name][1].split(", "))
        lines.append((", ".join(f"`{name}`" for name in names), hardware, ", ".join(versions)))
    return tables.markdown(("Results", "Machine", "Versions"), lines)


def rewritten(page: str, folder: Path) -> str:
    def fill(block: re.Match[str]) -> str:
        if block["name"] == "machines":
            return f"{block[1]}\n{machines(block[0], folder)}\n\n{block[3]}"
        if block["name"] not in TABLES:
            raise SystemExit(f"there is no table {block['name']!r}; the tables are {', '.join(TABLES)}")
        source, write = TABLES[block["name"]]
        saved = Results(folder, source)
        return f"{block[1]}\n{write(saved)}\n\n{block[3]}" if saved.entries else block[0]

    return MARKED.sub(fill, page)


def main() -> None:
    parser = results.parser(__doc__)
    parser.add_argument("pages", nargs="*", type=Path, default=[Path("docs/benchmarks.md")], help="other marked pages")
    options = parser.parse_args()
    for path in options.pages:
        path.write_text(rewritten(path.read_text(encoding="utf-8"), options.out), encoding="utf-8")
        print(f"wrote {path}")
    for source in SOURCES:
        if not Results(options.out, source).entries:
            print(f"{options.out} has no results of `python -m benchmarks.{source}`, so its tables were not changed")


if __name__ == "__main__":
    main()
