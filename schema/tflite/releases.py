"""Which TFLite release first runs each version of each builtin."""

from collections.abc import Iterable
from functools import cache

from tflite_exporter.schema.data_files import table_lines


@cache
def first_releases() -> dict[tuple[str, int], str]:
    """Maps (builtin name, version) to a release such as `2.14.0`."""
    rows = (line.split() for line in table_lines("tflite/releases.txt"))
    return {(name, int(pair.split("=")[0])): pair.split("=")[1] for name, *pairs in rows for pair in pairs}


def release_order(release: str) -> tuple[int, ...]:
    return tuple(map(int, release.split(".")))


def minimum_release(builtins: Iterable[tuple[str, int]]) -> str:
    """The first release that runs all of them. It is empty if none of them is in the table."""
    table = first_releases()
    return max((table[builtin] for builtin in builtins if builtin in table), key=release_order, default="")
