"""Where the benchmarks find their inputs, and how they print their figures."""

import json
import os
from pathlib import Path
from typing import Any

DATA = Path(__file__).parents[2] / os.environ.get("ARGWALL_DATA", "../shared")


def shapes(*groups: str) -> list[dict[str, Any]]:
    """The shapes of call that the Rust benchmark has written to `$ARGWALL_SHAPES`."""
    files = sorted(Path(os.environ["ARGWALL_SHAPES"]).glob("*.json"))
    read = [json.loads(file.read_bytes()) for file in files if file.stem != "tools"]
    return [shape for shape in read if shape["group"] in groups]


def table(rows: dict[str, dict[str, float]]) -> None:
    columns = list(next(iter(rows.values())))
    print("| ", *columns, sep=" | ", end=" |\n")
    print("|---" * (len(columns) + 1) + "|")
    for name, row in rows.items():
        cells = [f"{row[c]:.2f}" if "ratio" in c else f"{row[c]:,.0f}" for c in columns]
        print(f"| {name}", *cells, sep=" | ", end=" |\n")
    print(flush=True)
