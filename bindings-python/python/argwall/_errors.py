"""The package's exceptions."""


class CompileError(ValueError):
    """A mistake in the set-up: in the tools, a schema, the policy or the server."""

    __module__ = "argwall"


class Undecided(ValueError):
    """A value is neither valid nor invalid. `kind` is "malformed" or "limit"."""

    __module__ = "argwall"

    def __init__(self, message: str, kind: str) -> None:
        super().__init__(message, kind)
        self.kind = kind

    def __str__(self) -> str:
        return str(self.args[0])


class ToolError(Exception):
    """An error that a handler means the model to read. Other exceptions are masked.

    It is stored and replayed like any result, unless `nothing_happened` says that the call had no
    effect, so that a retry under the same key may run. `timed_out` logs it as a warning.
    """

    __module__ = "argwall"

    def __init__(
        self, message: str, *, nothing_happened: bool = False, timed_out: bool = False
    ) -> None:
        super().__init__(message)
        self.nothing_happened = nothing_happened
        self.timed_out = timed_out
