"""Builds the three binaries of a platform, and holds them to a release's limits."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection
from platforms import GLIBC, MACOS, Platform

ROOT = Path(__file__).resolve().parents[1]
LICENCES = [
    ROOT / "LICENSE-APACHE",
    ROOT / "LICENSE-MIT",
    ROOT / "compiler/src/format/LICENSE-UNICODE",
    ROOT / "compiler/src/schema/metaschemas/COPYING",
]
# The parts of the C library, and its loader. A bare Alpine has nothing else, not even libgcc.
SYSTEM_LIBRARIES = ("libc.", "libdl.", "libm.", "libpthread.", "librt.", "libutil.", "ld-linux")


@dataclass(frozen=True)
class Binaries:
    platform: Platform
    folder: Path

    @property
    def module(self) -> Path:
        return self.folder / self.platform.library("argwall_python")

    @property
    def addon(self) -> Path:
        return self.folder / self.platform.library("argwall_node")

    @property
    def command(self) -> Path:
        return self.folder / self.platform.command


def build(platform: Platform) -> Binaries:
    verb, target, environment = "build", platform.target, dict(os.environ)
    flags = environment.get("RUSTFLAGS", "")
    if platform.os == "linux":
        # Only the functions that a panic can pass keep their unwind tables.
        flags = environment["RUSTFLAGS"] = f"{flags} -Cforce-unwind-tables=no"
        no_tables = "-fno-asynchronous-unwind-tables -fno-unwind-tables"
        environment["CFLAGS"] = f"{environment.get('CFLAGS', '')} {no_tables}"
    if platform.libc == "glibc":
        verb, target = "zigbuild", f"{target}.{GLIBC[0]}.{GLIBC[1]}"
    elif platform.libc == "musl":
        # Rust makes no shared library while it links musl statically.
        verb, environment["RUSTFLAGS"] = "zigbuild", f"{flags} -Ctarget-feature=-crt-static"
    elif platform.os == "darwin":
        environment["MACOSX_DEPLOYMENT_TARGET"] = MACOS
    else:
        # The Visual C++ runtime is not part of Windows.
        environment["RUSTFLAGS"] = f"{flags} -Ctarget-feature=+crt-static"
    crates = [f"--package=argwall-{name}" for name in ("cli", "node", "python")]
    command = ["cargo", verb, "--release", "--locked", "--target", target, *crates]
    subprocess.run(command, cwd=ROOT, env=environment, check=True)
    folder = ROOT / environment.get("CARGO_TARGET_DIR", "target") / platform.target / "release"
    return Binaries(platform, folder)


def glibc_needed(binary: Path, platform: Platform) -> tuple[int, ...]:
    needed: list[tuple[int, ...]] = [GLIBC]
    if platform.libc == "glibc":
        with binary.open("rb") as file:
            for section in ELFFile(file).iter_sections():
                if isinstance(section, GNUVerNeedSection):
                    names = [each.name for _, names in section.iter_versions() for each in names]
                    numbers = [name[6:] for name in names if name.startswith("GLIBC_2.")]
                    needed += [tuple(map(int, number.split("."))) for number in numbers]
    return max(needed)


def foreign_libraries(binary: Path) -> list[str]:
    with binary.open("rb") as file:
        sections = ELFFile(file).iter_sections()
        dynamic = next(each for each in sections if isinstance(each, DynamicSection))
        needed = [tag.needed for tag in dynamic.iter_tags("DT_NEEDED")]
    return [name for name in needed if not name.startswith(SYSTEM_LIBRARIES)]


def faults(binaries: Binaries) -> list[str]:
    """Why these cannot be released. It also prints their sizes."""
    found, platform = [], binaries.platform
    for binary, most in [(binaries.module, 7), (binaries.addon, 7), (binaries.command, 14)]:
        size = binary.stat().st_size
        print(f"{binary.name}: {size:,} bytes")
        if size > most << 20:
            found.append(f"{binary.name} has {size:,} bytes, and may have {most} MiB")
        if (glibc := glibc_needed(binary, platform)) > GLIBC:
            found.append(f"{binary.name} needs glibc {glibc[0]}.{glibc[1]}")
        if platform.os == "linux":
            found += [f"{binary.name} needs {name}" for name in foreign_libraries(binary)]
    return found
