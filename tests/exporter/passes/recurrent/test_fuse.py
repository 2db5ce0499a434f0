import numpy as np
import pytest

from support import assert_same, operator_counts
from support.recurrent import FUSED, FUSING, LOOPING, calls_of, converted, in_one_interpreter, keras_rnn, least_snr
from tflite_exporter import convert, run


@pytest.mark.parametrize("name", FUSING)
def test_fused_layers_are_right_on_every_call(name):
    make, count = FUSING[name]
    result, calls = converted(make(), verify=False)
    counts = operator_counts(result)
    assert (counts[FUSED], "WHILE" in counts, "VAR_HANDLE" in counts) == (count, False, False)
    assert least_snr(in_one_interpreter(result), calls) > 100


@pytest.mark.parametrize("name", LOOPING)
def test_what_the_kernel_cannot_express_stays_a_loop(name):
    result, calls = converted(LOOPING[name](), target="micro", verify=False)
    assert FUSED not in operator_counts(result)
    assert least_snr(in_one_interpreter(result), calls) > 100


@pytest.mark.parametrize(
    ("shapes", "declared", "stateful", "fuses"),
    [
        ([(2, 5, 3), (2, 9, 3), (2, 1, 3)], (2, None, 3), False, True),
        # Resizing would clear the kernel's state.
        ([(2, 5, 3), (2, 9, 3), (2, 1, 3)], (2, None, 3), True, False),
        ([(1, 5, 3), (4, 5, 3), (2, 5, 3)], (None, 5, 3), False, False),
    ],
)
def test_unknown_sizes(shapes, declared, stateful, fuses):
    source = keras_rnn(shape=declared, stateful=stateful)
    result = convert(source, verify=False)
    assert (FUSED in operator_counts(result)) == fuses
    assert least_snr(in_one_interpreter(result), calls_of(source, shapes)) > 100


@pytest.mark.parametrize(
    ("units", "options", "fuses"),
    [
        (64, {}, False),
        (64, {"target": "micro"}, True),
        (4, {"target": "gpu"}, True),
        (4, {"runtime": "2.14"}, True),
        (4, {"runtime": "2.13"}, False),
        (4, {"quantize": "int8"}, False),
        (4, {"quantize": "int16x8", "target": "micro"}, False),
    ],
)
def test_the_kernel_is_used_where_it_gains(units, options, fuses):
    result, _ = converted(keras_rnn(units=(units,)), **options)
    assert result.report.verification.status == "passed"
    assert (FUSED in operator_counts(result)) == fuses
    assert not fuses or result.report.min_runtime == "2.14.0"


def test_run_keeps_the_state_of_a_stateful_layer(tmp_path):
    result, calls = converted(keras_rnn(stateful=True), verify=False)
    inputs, outputs = (np.concatenate([call[end][0] for call in calls]) for end in (0, 1))
    np.save(tmp_path / "x.npy", inputs)
    assert_same(*run(result, tmp_path / "x.npy").outputs.values(), outputs)
