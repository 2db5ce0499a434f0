import gc
import weakref

import pytest

from tflite_exporter.base.garbage import collect_while_waiting, rare_garbage_collection


@pytest.fixture(autouse=True)
def restored():
    before = gc.get_threshold()
    yield
    gc.set_threshold(*before)


@pytest.mark.parametrize("threshold", [0, 700, 5_000_000])
def test_the_callers_setting_comes_back_after_an_error(threshold):
    gc.set_threshold(threshold, 11, 12)
    before = gc.get_threshold()
    with pytest.raises(KeyError), rare_garbage_collection():
        assert gc.get_threshold()[0] == (1_000_000 if threshold == 700 else threshold)
        raise KeyError
    assert gc.get_threshold() == before


def test_conversions_that_overlap_in_two_threads_leave_the_setting_as_it_was():
    gc.set_threshold(700)
    first, second = rare_garbage_collection(), rare_garbage_collection()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    second.__exit__(None, None, None)
    assert gc.get_threshold()[0] == 700


class Cycle:
    def __init__(self):
        self.itself = self


@pytest.mark.parametrize(("threshold", "is_collected"), [(700, True), (0, False)])
def test_garbage_is_collected_while_waiting_unless_the_caller_has_turned_that_off(threshold, is_collected):
    gc.set_threshold(threshold)
    with rare_garbage_collection():
        cycle = weakref.ref(Cycle())
        assert cycle() is not None
        collect_while_waiting()
        assert (cycle() is None) == is_collected
