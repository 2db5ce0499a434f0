"""A damaged file is refused, or comes out as it is. MUTATIONS sets the count of each kind of damage."""

import os

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from hypothesis import given, settings
from hypothesis import strategies as st

from support.tflite_files import NAMES, packed, table, theirs, unpacked
from tflite_exporter import ConverterError, convert

QUICK = settings(derandomize=True, deadline=None, max_examples=int(os.environ.get("MUTATIONS", "15")))
INDEX = st.integers(0, 2**20)
OPTIONS = st.sampled_from([{}, {}, {"target": "micro"}, {"target": "gpu"}, {"quantize": "float16"}])


def converts_or_refuses(data, options):
    try:
        assert convert(data, **options).report.verification.status != "skipped"
    except ConverterError as error:
        assert str(error).startswith("the model's bytes: ") and "please report" not in str(error)


@QUICK
@given(
    st.sampled_from(NAMES), st.lists(st.tuples(INDEX, st.sampled_from([0, 1, 4, 127, 128, 255])), min_size=1), OPTIONS
)
def test_bytes(name, edits, options):
    data = bytearray(theirs(name))
    # TensorFlow writes the tables after the weights.
    for position, byte in edits[:3]:
        data[-1 - position % min(len(data), 6000)] = byte
    converts_or_refuses(bytes(data), options)


def _fields(item):
    """Every number in a model, as its owner and its key there."""
    for key, field in vars(item).items() if hasattr(item, "__dict__") else enumerate(item):
        if isinstance(field, int | float | np.number):
            yield vars(item) if hasattr(item, "__dict__") else item, key
        elif key != "data" and (hasattr(field, "__dict__") or isinstance(field, list | np.ndarray)):
            yield from _fields(field)


@QUICK
@given(st.sampled_from(NAMES), INDEX, st.sampled_from([0, 1, 2, 3, 9, 100]), OPTIONS)
def test_fields(name, position, number, options):
    model = unpacked(theirs(name))
    fields = list(_fields(model))
    owner, key = fields[position % len(fields)]
    owner[key] = type(owner[key])(number)
    converts_or_refuses(packed(model), options)


@pytest.mark.parametrize("name", ["float", "outside"])
def test_a_file_that_is_cut_off(name):
    for size in (8, 40, *range(500, len(theirs(name)) - 50, 1500)):
        with pytest.raises(ConverterError, match="cut off or damaged"):
            convert(theirs(name)[:size])


def _weights(model):
    return model.subgraphs[0].tensors[model.subgraphs[0].operators[0].inputs[1]]


def _sparse_indices(model):
    sparse = next(tensor.sparsity for tensor in model.subgraphs[0].tensors if tensor.sparsity)
    return next(level.arrayIndices for level in sparse.dimMetadata if level.arrayIndices).values


def _loop(model):
    return next(
        x.builtinOptions for x in model.subgraphs[0].operators if type(x.builtinOptions) is schema.WhileOptionsT
    )


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("static", lambda m: setattr(m, "version", 2), "version 2, not 3"),
        ("static", lambda m: setattr(_weights(m), "buffer", 99), "no buffer 99"),
        ("static", lambda m: setattr(_weights(m), "shape", [9, 3, 3, 3]), "take 972 bytes, but it has 864"),
        ("static", lambda m: setattr(_weights(m), "shape", [8, 27]), "the interpreter rejects the source"),
        ("static", lambda m: m.subgraphs[0].operators.reverse(), "read before anything computes it"),
        ("static", lambda m: m.subgraphs[0].operators.append(m.subgraphs[0].operators[0]), "written twice"),
        ("static", lambda m: m.metadata.append(table("Metadata", name="vela_version")), "compiled by Vela"),
        ("sparse", lambda m: _sparse_indices(m).fill(200), "sparse indices do not fit"),
        ("control_flow", lambda m: setattr(_loop(m), "bodySubgraphIndex", 0), "calls itself"),
    ],
)
def test_the_cause_is_named(name, spoil, message):
    model = unpacked(theirs(name))
    spoil(model)
    with pytest.raises(ConverterError, match=message):
        convert(packed(model))
