"""Prints benchmark results as Markdown tables."""

from collections.abc import Iterable, Sequence

import numpy as np


def compute_fraction(values: Iterable[bool | float]) -> float:
    """Return the mean of `values`, or NaN if there are none."""
    samples = list(values)
    return float(np.mean(samples)) if samples else float("nan")


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table. Float cells are fractions and are printed as percentages; NaN is left blank."""
    print(f"\n{title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        cells = [
            ("" if np.isnan(cell) else f"{100 * cell:.1f}") if isinstance(cell, float) else str(cell) for cell in row
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
