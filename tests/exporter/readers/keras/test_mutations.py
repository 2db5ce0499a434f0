"""A damaged configuration gives a `ConverterError`, or a graph whose results have the shapes that it states."""

import copy
import json

from hypothesis import given, settings
from hypothesis import strategies as st

from support import assert_same
from support.keras_files import evaluate, members, read, recorded, recorded_runs, zipped
from tflite_exporter import ConverterError
from tflite_exporter.schema.ir.dims import may_equal

NAMES = ["sequential", "nesting", "merging", "stateful", "reshaping", "core", "convolutions", "attention", "wrappers"]
JUNK = [None, True, -1, 0, 1, 3, 0.5, "", "same", "x0", [], [1], [[0, 1]], {}, {"class_name": "Dense"}]
REMOVED = object()
HARMLESS = ("_initializer", "_regularizer", "_constraint", "seed")


def places(node, path=()):
    """Each path into the JSON, but not into what only training reads."""
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for key, child in children:
        yield (*path, key)
        if not str(key).endswith(HARMLESS):
            yield from places(child, (*path, key))


def mutated(contents, path, replacement):
    config = parent = json.loads(contents["config.json"])
    for key in path[:-1]:
        parent = parent[key]
    if replacement is REMOVED:
        del parent[path[-1]]
    else:
        parent[path[-1]] = copy.deepcopy(replacement)
    return zipped({**contents, "config.json": json.dumps(config)})


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sampled_from([2, 3]), st.sampled_from(NAMES), st.randoms(use_true_random=True))
def test_a_changed_configuration(version, name, random):
    contents = members(recorded(version, f"{name}.keras"))
    path = random.choice(list(places(json.loads(contents["config.json"]))))
    inputs, expected = recorded_runs(version, name)[0]
    is_harmless = str(path[-1]).endswith(HARMLESS)
    try:
        model = read(mutated(contents, path, random.choice([*JUNK, REMOVED])))
        graph = model.signatures[0].graph
        pairs = list(zip(graph.inputs, inputs, strict=False))
        fits = len(pairs) == len(inputs) and all(
            value.rank == x.ndim and all(map(may_equal, value.dims, x.shape)) and value.dtype.numpy == x.dtype
            for value, x in pairs
        )
        results = evaluate(model, *inputs) if fits else []
    except ConverterError:
        assert not is_harmless
        return
    for value, result in zip(graph.outputs, results, strict=False):
        assert result.ndim == value.rank and all(map(may_equal, value.dims, result.shape))
    if is_harmless:
        for result, wanted in zip(results, expected, strict=True):
            assert_same(result, wanted)
