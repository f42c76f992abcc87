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
    **{f"{source}-machine": (source, tables.machine) for source in SOURCES},
}


def rewritten(page: str, folder: Path) -> str:
    def fill(block: re.Match[str]) -> str:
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
