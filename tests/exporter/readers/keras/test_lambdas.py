"""Lambda layers as Python 3.6 to 3.14 compile them, against what Keras computed."""

import base64
import json
import lzma
import marshal
import random

import numpy as np
import pytest

from support import TESTDATA, assert_same
from support.keras_files import evaluate, hdf5_model, layer, read
from tflite_exporter import ConverterError
from tflite_exporter.readers.keras.lambdas.decompile import decompile
from tflite_exporter.readers.keras.lambdas.unmarshal import Unreadable

RECORDED = json.loads(lzma.decompress((TESTDATA / "keras" / "lambdas.json.xz").read_bytes()))
INPUTS, FUNCTIONS = np.float32(RECORDED["inputs"]), RECORDED["functions"]


def model_with(function, **options):
    """A function may be given as source text, for this Python to compile."""
    if isinstance(function, str):
        (code,) = (item for item in compile(function, "model.py", "exec").co_consts if hasattr(item, "co_code"))
        function = [base64.b64encode(marshal.dumps(code)).decode(), None, None]
    inputs = [layer("InputLayer", name, batch_input_shape=[None, 3, 4], dtype="float32") for name in "ab"]
    layers = [{**entry, "inbound_nodes": []} for entry in inputs]
    layers += [{**layer("Lambda", "f", function=function, **options), "inbound_nodes": [[["a", 0, 0], ["b", 0, 0]]]}]
    outputs = [["f", 0, index] for index in range(options.get("outputs", 1))]
    wiring = {"layers": layers, "input_layers": [["a", 0, 0], ["b", 0, 0]], "output_layers": outputs}
    return read(hdf5_model({"class_name": "Model", "config": wiring}))


def test_every_version_is_recorded():
    assert list(FUNCTIONS) == [f"3.{minor}" for minor in range(6, 15)]


@pytest.mark.parametrize("name", RECORDED["outputs"])
def test_each_version_computes_what_keras_does(name):
    """Only one of the versions that give the same formula is built."""
    expected = RECORDED["outputs"][name]
    by_formula = {str(decompile(base64.b64decode(stored[name][0]))): stored[name] for stored in FUNCTIONS.values()}
    for function in by_formula.values():
        results = evaluate(model_with(function, outputs=len(expected)), *INPUTS)
        for result, wanted in zip(results, expected, strict=True):
            assert_same(result, np.float32(wanted))


@pytest.mark.parametrize("what", RECORDED["refused"])
def test_anything_else_is_refused_by_name(what):
    for stored in FUNCTIONS.values():
        with pytest.raises(ConverterError, match=f"a Lambda whose function has {what}.* in 'f'"):
            model_with(stored[what])


def test_the_summary_has_the_formula():
    (warning,) = model_with(FUNCTIONS["3.8"]["defaults"], arguments={"shift": 2}).warnings
    assert "'f'" in warning and warning.endswith("lambda p, scale=3, shift=2: abs(p[0]) * scale + shift")


@pytest.mark.parametrize(
    ("key", "expected"), [("[1, 0, 1]", [[2], [1], [2]]), ("[1, 0, 1],", [[2], [1], [2]]), ("1, 0", 2), ("1", [2])]
)
def test_a_list_selects_rows_of_an_array_and_a_tuple_indexes_its_axes(key, expected):
    model = model_with(f"lambda p: p[0] * np.array([[1.0], [2.0]])[{key}]")
    assert_same(evaluate(model, *INPUTS)[0], INPUTS[0] * np.float32(expected))


def test_an_array_index_that_may_be_a_list_or_a_tuple_is_refused():
    with pytest.raises(ConverterError, match="a variable that holds a list or a tuple"):
        model_with("def f(p):\n rows = [1, 0]\n return p[0] * np.array([[1.0], [2.0]])[rows]")


@pytest.mark.parametrize("function", ["tf.reduce_logsumexp", "K.logsumexp", "ops.logsumexp"])
def test_logsumexp_of_infinite_rows(function):
    x = np.float32([[[-np.inf] * 4, [0, np.inf, 0, 0], [0, 0, -np.inf, -np.inf]]])
    (result,) = evaluate(model_with(f"lambda p: {function}(p[0], -1)"), x, x)
    np.testing.assert_allclose(result, [[-np.inf, np.inf, np.log(2)]], rtol=1e-6)


def test_bytecode_that_was_stored_as_text():
    code, *rest = FUNCTIONS["3.6"]["arithmetic"]
    model = model_with([base64.b64decode(code).decode("raw_unicode_escape"), *rest])
    assert_same(evaluate(model, *INPUTS)[0], np.float32(RECORDED["outputs"]["arithmetic"][0]))


@pytest.mark.parametrize(
    "source",
    [
        "lambda p: p[0] + len(p) ** 99999999999",
        "lambda p: p * 999999999999",
        "lambda p: np.array([[1.0]] * 90000) * np.array([1.0] * 90000)",
        "def f(p):\n" + " p = [p, p]\n" * 300 + " return p",
        "def f(p):\n n = len(p)\n" + " n = n * n\n" * 300 + " return p",
        "lambda p: " + "-" * 150 + "p[0]",
    ],
    ids=range(6),
)
def test_a_few_instructions_cannot_fill_the_memory(source):
    with pytest.raises(ConverterError, match=r"more than|large|can hold"):
        model_with(source)


def spoilt(rng):
    stored = rng.choice(list(FUNCTIONS.values()))[rng.choice(sorted(RECORDED["outputs"].keys() - {"many_constants"}))]
    data = bytearray(base64.b64decode(stored[0]))
    for _ in range(rng.choice([1, 1, 1, 2, 4])):
        place = rng.randrange(len(data))
        data[place] = rng.choice([rng.randrange(256), rng.randrange(6), data[place] ^ 1, rng.choice(data)])
    return bytes(data[: rng.choice([len(data)] * 9 + [rng.randrange(len(data))])]), stored[1:]


def test_damaged_bytecode_is_refused_or_read():
    """An internal error fails the test, as it does any."""
    rng, count, readable = random.Random(0), 200, 0
    for _ in range(count):
        data, rest = spoilt(rng)
        try:
            decompile(data)
            readable += 1
            model_with([base64.b64encode(data).decode(), *rest])
        except (Unreadable, ConverterError) as error:
            assert "internal error" not in str(error)
    assert 0 < readable < count
