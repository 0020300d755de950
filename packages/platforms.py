"""The platforms that a release has binaries for, under each ecosystem's names."""

from dataclasses import dataclass

# The oldest that Rust's standard library runs on.
GLIBC = (2, 17)
MACOS = "11.0"


@dataclass(frozen=True)
class Platform:
    target: str
    # As Node names them.
    os: str
    cpu: str
    libc: str | None = None

    @property
    def name(self) -> str:
        """As `PLATFORM` in bindings-node/src/platform.ts."""
        suffix = {"glibc": "-gnu", "musl": "-musl", None: ""}[self.libc]
        return f"{self.os}-{self.cpu}{suffix}"

    @property
    def command(self) -> str:
        return "argwall.exe" if self.os == "win32" else "argwall"

    def library(self, crate: str) -> str:
        """The name that Cargo gives a shared library."""
        forms = {"linux": "lib{}.so", "darwin": "lib{}.dylib", "win32": "{}.dll"}
        return forms[self.os].format(crate)

    def wheel_tag(self, glibc: tuple[int, ...]) -> str:
        machine = self.target.split("-")[0]
        if self.libc == "glibc":
            return f"manylinux_{glibc[0]}_{glibc[1]}_{machine}"
        if self.libc == "musl":
            return f"musllinux_1_2_{machine}"
        if self.os == "darwin":
            return f"macosx_{MACOS.replace('.', '_')}_{machine.replace('aarch64', 'arm64')}"
        return "win_amd64"


PLATFORMS = {
    platform.target: platform
    for platform in [
        Platform("x86_64-unknown-linux-gnu", "linux", "x64", "glibc"),
        Platform("x86_64-unknown-linux-musl", "linux", "x64", "musl"),
        Platform("aarch64-unknown-linux-gnu", "linux", "arm64", "glibc"),
        Platform("aarch64-unknown-linux-musl", "linux", "arm64", "musl"),
        Platform("x86_64-apple-darwin", "darwin", "x64"),
        Platform("aarch64-apple-darwin", "darwin", "arm64"),
        Platform("x86_64-pc-windows-msvc", "win32", "x64"),
    ]
}
