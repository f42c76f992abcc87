"""When a group has too few held-out rows for its figures to mean much."""

from collections.abc import Iterator, Sequence

SMALL_GROUP = 30  # held-out rows; with fewer, a rate is uncertain by more than 0.18


def small_groups(names: Sequence[str | int], held_out: Sequence[int]) -> Iterator[str]:
    small = [f"{name!r} ({rows})" for name, rows in zip(names, held_out, strict=True) if rows < SMALL_GROUP]
    if small:
        way_out = "Merge small groups, or bring more rows" if len(names) > 2 else "Bring more rows"
        more = f" and {len(small) - 8} more" if len(small) > 8 else ""
        yield (
            f"Too small to judge, with under {SMALL_GROUP} held-out rows: group {', '.join(small[:8])}{more}. "
            f"Such a group's gaps are mostly noise, and it sets the bound for all. {way_out}."
        )
