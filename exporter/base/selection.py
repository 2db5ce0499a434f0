"""Which part of a source the user wants, and what they know of its inputs."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple


class Selection(NamedTuple):
    """None means that the reader decides. `bind_inputs` applies `shapes` and `values` after any reader."""

    inputs: Sequence[str] | None = None
    outputs: Sequence[str] | None = None
    shapes: Mapping[str, Sequence[int | None]] = {}
    values: Mapping[str, Any] = {}
    signatures: Sequence[str] | None = None
    tags: Sequence[str] | None = None
    # True for every image among the inputs and outputs, or their names.
    channels_last: bool | Sequence[str] = False

    @staticmethod
    def of(
        inputs: Any, outputs: Any, shapes: Any, values: Any, signatures: Any, tags: Any, channels_last: Any = False
    ) -> Selection:
        """From the arguments of the Python API, where a lone name stands for a list of one."""
        lists = [
            None if n is None else [n] if isinstance(n, str) else list(n) for n in (inputs, outputs, signatures, tags)
        ]
        moved = [channels_last] if isinstance(channels_last, str) else channels_last or False
        return Selection(lists[0], lists[1], shapes or {}, values or {}, lists[2], lists[3], moved)


def plain_name(name: str) -> str:
    """`x:0` and `x` are the same tensor."""
    return name.removesuffix(":0")
