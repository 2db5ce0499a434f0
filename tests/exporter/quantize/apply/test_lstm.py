import pytest

from support import operator_counts
from support.keras_files import edited_hdf5
from support.quantized import operators
from support.recurrent import FUSED, FUSING, converted, in_one_interpreter, keras_rnn, least_snr


@pytest.mark.parametrize("name", ["stacked batch", "stateful", "both ways", "given state"])
def test_int8_is_right_on_every_call(name):
    make, count = FUSING[name]
    result, calls = converted(make(), quantize="int8", integer_only=True, verify=False)
    assert [inputs[0].type for _, inputs, _ in operators(result.data, FUSED)] == ["int8"] * count
    assert least_snr(in_one_interpreter(result), calls) > 20


def test_dynamic_stores_the_matrices_in_int8():
    result, calls = converted(keras_rnn(units=(24,)), quantize="dynamic", verify=False)
    ((_, inputs, _),) = operators(result.data, FUSED)
    assert [x.type for x in inputs] == ["float32", *["int8"] * 8, *["float32"] * 6]
    assert least_snr(in_one_interpreter(result), calls) > 35


@pytest.mark.parametrize(("steps", "limit"), [(3, 8), (12, 32), (100, 64)])
def test_the_scale_of_the_cell_state_holds_what_it_sums(steps, limit):
    def open_all_gates(file):
        file["model_weights/rnn0/bias"][:] = 12

    source = edited_hdf5(keras_rnn(shape=(1, steps, 3)), open_all_gates)
    result, _ = converted(source, quantize="int8", target="micro", verify=False)
    ((_, (*_, cell), _),) = operators(result.data, FUSED)
    assert (cell.type, cell.scales) == ("int16", [limit / 2**15])


def test_a_layer_that_is_kept_float_still_clears_its_state():
    result, calls = converted(keras_rnn(), quantize="int8", target="micro", keep_float="LSTM", verify=False)
    assert operator_counts(result)["BROADCAST_TO"] == 2
    assert least_snr(in_one_interpreter(result), calls) > 30
