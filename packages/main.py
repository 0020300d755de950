"""Builds argwall's wheels and npm packages for one platform. It publishes nothing."""

import argparse
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import npm
import wheels
from binaries import LICENCES, ROOT, Binaries, build, faults
from platforms import PLATFORMS


def pack_archive(binaries: Binaries, out: Path) -> None:
    """The command alone, for a machine with neither Python nor Node."""
    name = f"argwall-cli-{binaries.platform.name}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, name, "bin").mkdir(parents=True)
        shutil.copy(binaries.command, Path(folder, name, "bin"))
        for licence in LICENCES:
            shutil.copy(licence, Path(folder, name))
        shutil.make_archive(str(out / name), "gztar", folder, name)


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/package", description=__doc__)
    parser.add_argument("--target", choices=PLATFORMS, help="default: this machine's")
    parser.add_argument("--out", type=Path, default=ROOT / "target/dist", metavar="FOLDER")
    parser.add_argument(
        "--binaries",
        type=Path,
        metavar="FOLDER",
        help="pack the binaries that are there, without holding them to a release's limits",
    )
    options = parser.parse_args()
    host = ["rustc", "--print", "host-tuple"]
    target = options.target or subprocess.check_output(host, text=True).strip()
    if target not in PLATFORMS:
        parser.error(f"there are no packages for {target}; install from the source")

    if options.binaries:
        binaries = Binaries(PLATFORMS[target], options.binaries)
    else:
        binaries = build(PLATFORMS[target])
        if found := faults(binaries):
            sys.exit("\n".join(f"error: {fault}" for fault in found))

    out = options.out.resolve()
    out.mkdir(parents=True, exist_ok=True)
    wheels.pack_module(binaries, out)
    wheels.pack_command(binaries, out)
    npm.pack_binaries(binaries, out)
    npm.pack_portable(out)
    if not options.binaries:
        wheels.pack_sources(out)
        pack_archive(binaries, out)
    print(f"the packages for {binaries.platform.name} are in {out}")


if __name__ == "__main__":
    main()
