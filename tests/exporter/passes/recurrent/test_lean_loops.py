import pytest

from support import operator_counts
from support.quantized import operators
from support.recurrent import converted, in_one_interpreter, keras_rnn, least_snr


def lean(source, **options):
    result, calls = converted(source, verify=False, **options)
    assert least_snr(in_one_interpreter(result), calls) > 100
    return result


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize("return_sequences", [False, True])
def test_outputs_are_collected_only_if_they_are_read(masked, return_sequences):
    counts = operator_counts(lean(keras_rnn("GRU", masked=masked, return_sequences=return_sequences)))
    assert ("DYNAMIC_UPDATE_SLICE" in counts) == return_sequences
    assert counts["MUL"] == 2


@pytest.mark.parametrize(("depth", "target", "width"), [(3, None, 12), (3, "micro", 3), (20, "micro", 12)])
def test_the_input_is_projected_before_the_loop_unless_that_costs_arena(depth, target, width):
    result = lean(keras_rnn("GRU", (1, 5, depth)), target=target)
    ((_, (sequence, _), _),) = operators(result.data, "GATHER")
    assert sequence.shape == (5, 1, width)


def test_a_single_step_needs_no_loop():
    assert "WHILE" not in operator_counts(lean(keras_rnn("GRU", (1, 1, 3), stateful=True)))
