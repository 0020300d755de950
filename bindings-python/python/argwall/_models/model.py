"""The pydantic model that converts one tool's arguments."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .nodes import Core, Graph, Record, is_plain


class Model:
    def __init__(
        self,
        source: object,
        core: Core,
        convert: Callable[[dict[str, Any]], Any],
        renames: Iterable[Mapping[str, str | None]] = (),
    ) -> None:
        """Each of `renames` in turn gives arguments other listed names, or None to hide them."""
        self.source = source
        """What the SDK makes the model from. A hook knows the tool by it."""
        self.convert = convert
        """Runs the model, with all its side effects."""
        self.may_be_skipped = False
        """Whether the tool has its own way to run, which need not be through the SDK's."""
        self.is_plain = is_plain(core)
        self.root = Graph(core).root
        fields = [field for record in self.root.records for field in record.fields]
        self.converted_keys = [key for f in fields if f.node.is_converted for key in f.aliases]
        """The arguments that no schema has checked, because a converter gets them first."""
        for names in renames:
            fields = [f._replace(name=names.get(f.name or "", f.name)) for f in fields]
            self.root.records[:] = [Record(None, fields)]
