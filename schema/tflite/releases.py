"""Which TFLite release first runs each version of each builtin."""

from collections.abc import Iterable
from functools import cache

from tflite_exporter.schema.data_files import table_lines

# The entry of a file's metadata that names the first release to run it.
MINIMUM_ENTRY = "min_runtime_version"
_OLD_BROADCAST_RANKS = {"ADD": 6, "MUL": 6, "SUB": 5, "DIV": 5, "MAXIMUM": 5, "MINIMUM": 5, "SELECT_V2": 5}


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
    return latest(*{table[builtin] for builtin in builtins if builtin in table})


def latest(*releases: str) -> str:
    """The latest of these releases. An empty string stands for any release."""
    return max(filter(None, releases), key=release_order, default="")


def old_broadcast_rank(name: str) -> int:
    """The highest rank at which release 2.14 broadcasts in this builtin, with its best kernel."""
    return _OLD_BROADCAST_RANKS.get(name, 4)
