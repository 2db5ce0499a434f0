"""Set RANDOM_GRAPHS to a larger count for a long run."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tflite_exporter
from support import assert_same, run
from support.random_graphs import RandomGraph, RandomLayoutGraph

pytestmark = pytest.mark.slow

# The seeds are exactly this many, so the graphs are the same in every version of Hypothesis.
COUNT = int(os.environ.get("RANDOM_GRAPHS", "200"))


def check(graph):
    net = graph.net
    data = net.convert(*graph.outputs, verify=False).data
    for xnnpack in (True, False):
        for name, got in zip(graph.outputs, run(data, *net.feeds.values(), xnnpack=xnnpack), strict=True):
            assert_same(got, graph.arrays[name], tolerance=5e-3)
    # This tries other sizes for the unknown dimensions, where the graph allows them.
    tflite_exporter.verify(net.graph_def, data, inputs=list(net.feeds), outputs=graph.outputs)


@settings(derandomize=True, deadline=None, max_examples=COUNT)
@given(st.integers(0, COUNT - 1))
def test_the_interpreter_agrees_with_the_evaluator(seed):
    check(RandomGraph(seed))


@settings(derandomize=True, deadline=None, max_examples=COUNT // 2)
@given(st.integers(0, COUNT // 2 - 1))
def test_moving_transposes_changes_no_result(seed):
    check(RandomLayoutGraph(seed))
