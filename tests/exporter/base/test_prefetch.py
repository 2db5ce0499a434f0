import threading
from contextlib import closing

import pytest

from tflite_exporter.base.prefetch import prefetched


def test_results_keep_their_order_and_stay_within_the_budget():
    started = []

    def double(item):
        started.append(item)
        return 2 * item

    sizes = [1, 2, 9, 1, 1, 1, 1, 3]
    for taken, result in enumerate(prefetched(double, sizes, lambda size: size, 3)):
        assert result == 2 * sizes[taken]
        assert sum(started[taken + 1 :]) <= 3
    assert started == sizes


def test_an_error_is_raised_in_its_turn_and_the_thread_ends():
    before = threading.active_count()
    with closing(prefetched(lambda item: 1 / item, [1, 0, 2], lambda _: 1, 10)) as results:
        assert next(results) == 1
        with pytest.raises(ZeroDivisionError):
            next(results)
    assert threading.active_count() == before
