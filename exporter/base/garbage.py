"""A graph is many small objects that live to the end, so Python's garbage collector would search them in vain."""

import contextlib
import gc
from collections.abc import Iterator

_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000


@contextlib.contextmanager
def rare_garbage_collection() -> Iterator[None]:
    """Where such blocks nest or overlap, only the first one changes the setting, and puts it back."""
    before = gc.get_threshold()[0]
    # A threshold of 0 means that the collector is off.
    is_frequent = 0 < before < _OBJECTS_BETWEEN_COLLECTIONS
    if is_frequent:
        gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        if is_frequent:
            gc.set_threshold(before)


def collect_while_waiting() -> None:
    """The end of a `rare_garbage_collection` block sets off a search of all new objects. This does that one now."""
    if gc.isenabled() and gc.get_threshold()[0]:
        gc.collect(0)
