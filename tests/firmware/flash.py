#!/usr/bin/env python3
"""flash.py MAP own|runtime: the bytes of code and constants in a GNU linker map.

`runtime` is the compiler's support for copying, division and doubles, which firmware already has
from libgcc and its libc. `own` is all the rest, padding included.
"""

import re
import sys
from pathlib import Path


def main(path: str, part: str) -> None:
    placed = Path(path).read_text().split("Linker script and memory map")[1]
    extent = r"\s+0x[0-9a-f]+\s+0x([0-9a-f]+)"
    sections = r"\.(?:text|rodata|data|ARM\.exidx)"
    whole = re.findall(rf"^{sections}{extent}", placed, re.MULTILINE)
    support = re.findall(rf"^ {sections}\S*{extent} .*\(compiler_builtins", placed, re.MULTILINE)
    total, runtime = (sum(int(size, 16) for size in sizes) for sizes in (whole, support))
    if not 0 < runtime < total:
        sys.exit(f"cannot read {path}")
    print({"own": total - runtime, "runtime": runtime}[part])


if __name__ == "__main__":
    main(*sys.argv[1:])
