"""Computes results in a thread, while the caller is busy with the earlier ones."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from queue import SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def prefetched(
    function: Callable[[Item], Result], items: Iterable[Item], size_of: Callable[[Item], int], budget: int
) -> Generator[Result, None, None]:
    """As `map`. Items are computed ahead as long as their sizes add up to the budget. Close it to end the thread.

    `concurrent.futures` takes longer to import than this saves on a small model.
    """
    requests: SimpleQueue[tuple[Item] | None] = SimpleQueue()
    replies: SimpleQueue[tuple[Result] | Exception] = SimpleQueue()
    pending_sizes: deque[int] = deque()

    def work() -> None:
        for (item,) in iter(requests.get, None):
            try:
                replies.put((function(item),))
            except Exception as error:
                replies.put(error)

    def oldest() -> Result:
        pending_sizes.popleft()
        if isinstance(reply := replies.get(), Exception):
            raise reply
        return reply[0]

    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    try:
        for item in items:
            while pending_sizes and size_of(item) + sum(pending_sizes) > budget:
                yield oldest()
            pending_sizes.append(size_of(item))
            requests.put((item,))
        while pending_sizes:
            yield oldest()
    finally:
        requests.put(None)
        thread.join()
