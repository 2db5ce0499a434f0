"""NumPy runs beside the passes, and the interpreter beside NumPy."""

import numpy as np
import pytest

from support import Net, noise
from tflite_exporter import ConverterError, pipeline
from tflite_exporter.runtime.processes import may_fork
from tflite_exporter.verifier import head_start, interpreter
from tflite_exporter.verifier.references import GraphReference


@pytest.fixture(autouse=True)
def waited_for(monkeypatch):
    """Every model counts as large. This lists the calls that were not run ahead."""
    calls, invoke = [], interpreter.Interpreter._invoke
    monkeypatch.setattr(interpreter, "PARALLEL_FROM_BYTES", 0)
    monkeypatch.setattr(head_start, "has_large_weights", lambda model: True)
    monkeypatch.setattr(interpreter.Interpreter, "_invoke", lambda self, call: calls.append(call) or invoke(self, call))
    return calls


def dense():
    net = Net()
    return net, net.op("MatMul", net.input(noise(1, 8), shape=(None, 8)), noise(8, 20))


def test_both_runs_and_the_nudge_are_foreseen(waited_for):
    net, y = dense()
    verification = net.convert(y).report.verification
    assert (verification.status, verification.runs, waited_for) == ("passed", 2, [])


def test_a_wrong_file_still_fails(monkeypatch):
    net, y = dense()
    other = Net()
    wrong = other.convert(other.op("MatMul", other.input(noise(1, 8), shape=(None, 8)), noise(8, 20)[::-1])).data
    monkeypatch.setattr(pipeline, "write_model", lambda model, path: pipeline.write_file(path, wrong))
    with pytest.raises(ConverterError, match="verification failed"):
        net.convert(y)


def test_inputs_that_the_source_rejects_do_no_harm():
    """The interpreter fails on the first seeded indices too, and is started again for the next."""
    net = Net()
    rows = net.op("GatherV2", noise(3, 20), net.op("Mul", net.input(np.int32([0, 1, 0, 1, 1, 0])), 2), 0)
    assert net.convert(rows).report.verification.status == "passed"


def test_the_head_start_leaves_nothing_for_numpy_to_do_and_changes_no_verdict(monkeypatch):
    net, y = dense()
    evaluations, evaluate = [], GraphReference.evaluate
    monkeypatch.setattr(GraphReference, "evaluate", lambda *given: evaluations.append(given) or evaluate(*given))
    verification = net.convert(y).report.verification
    assert len(evaluations) == (0 if may_fork() else 2)
    monkeypatch.setattr(head_start, "has_large_weights", lambda model: False)
    assert net.convert(y).report.verification == verification


def test_a_source_that_takes_no_seeded_inputs_is_not_checked():
    net = Net()
    rows = net.op("GatherV2", noise(3, 20), net.op("AddV2", net.input(np.int32([0, 1])), 500), 0)
    verification = net.convert(rows).report.verification
    assert verification.status == "not checked"
    assert "no seeded inputs suit the model" in verification.not_checked[rows]


def test_a_model_that_takes_no_batch_of_one_still_passes():
    net = Net()
    pairs = net.op("Reshape", net.input(noise(2, 3), shape=(None, 3)), [-1, 6])
    assert net.convert(net.op("MatMul", pairs, noise(6, 20))).report.verification.status == "passed"
