"""Where the benchmarks find their inputs, and how they print their figures."""

import os
from pathlib import Path

DATA = Path(__file__).parents[2] / os.environ.get("ARGWALL_DATA", "../shared")


def table(columns: dict[str, dict[str, float]]) -> None:
    print("| ", *columns, sep=" | ", end=" |\n")
    print("|---" * (len(columns) + 1) + "|")
    for row in next(iter(columns.values())):
        cells = [f"{c[row]:.2f}" if "ratio" in row else f"{c[row]:,.0f}" for c in columns.values()]
        print(f"| {row}", *cells, sep=" | ", end=" |\n")
    print()
