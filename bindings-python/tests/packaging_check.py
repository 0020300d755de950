"""Runs the README's example from a wheel, an sdist and a git URL, each installed anew outside
the checkout. The git URL sees only what is committed. The argument is the path of uv.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
REQUIREMENTS = (PACKAGE / "requirements/mcp2.txt").read_text().split()


def run(*command: object, cwd: Path) -> None:
    subprocess.run(list(map(str, command)), cwd=cwd, check=True, timeout=1500)


def main(uv: str, folder: Path) -> None:
    os.environ.pop("PYTHONPATH", None)
    # What is packed does not depend on the profile, and this one builds several times faster.
    os.environ["MATURIN_PEP517_ARGS"] = "--profile dev"
    maturin = Path(sys.executable).with_name("maturin")
    run(maturin, "build", "-q", "--profile", "dev", "--out", folder, cwd=PACKAGE)
    run(maturin, "sdist", "--out", folder, cwd=PACKAGE)
    sources = {
        "wheel": next(folder.glob("argwall-*-cp310-abi3-*.whl")),
        "sdist": next(folder.glob("argwall-*.tar.gz")),
        "git": f"git+{PACKAGE.parent.as_uri()}#subdirectory=bindings-python",
    }
    mcp = next(line for line in REQUIREMENTS if line.startswith("mcp=="))
    for name, source in sources.items():
        start, python = time.monotonic(), folder / name / "bin/python"
        run(uv, "venv", "-q", "--seed", "--python", sys.executable, name, cwd=folder)
        run(python, "-m", "pip", "install", "-q", "--no-cache-dir", source, cwd=folder)
        run(python, "-c", "import argwall; assert argwall.Schema({}).is_valid(1)", cwd=folder)
        run(uv, "pip", "install", "-q", "--python", python, mcp, cwd=folder)
        run(python, PACKAGE / "tests/readme_check.py", cwd=folder)
        print(f"{name}: ok in {time.monotonic() - start:.0f} s", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary))
