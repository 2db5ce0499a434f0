import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from support import Net, operator_counts
from support.saved_models import check_calls
from tflite_exporter import ConverterError, convert
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import SavedModel
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr


class Program(Net):
    """A SavedModel whose init operator fills its variables, and whose steps run in order."""

    def __init__(self):
        super().__init__()
        self.starts, self.last = [], []

    def variable(self, start, sizes=None):
        dtype = dtypes.from_numpy(start.dtype)
        handle = self.op("VarHandleOp", dtype=dtype, shape=ShapeAttr(sizes or start.shape))
        self.starts.append("^" + self.op("AssignVariableOp", handle, start))
        return handle

    def step(self, op, *inputs, **attrs):
        name = self.op(op, *inputs, *self.last, **attrs)
        self.last = [f"^{name}"]
        return name

    def saved(self, *outputs):
        model = SavedModel(saved_model_schema_version=1)
        graph = model.meta_graphs.add()
        signature = graph.signature_def["run"]
        signature.inputs["x"].name = "x0"
        for position, output in enumerate(outputs):
            signature.outputs[f"y{position}"].name = self.op("Identity", output, *self.last)
        graph.collection_def["legacy_init_op"].node_list.value.append(self.op("NoOp", *self.starts))
        graph.graph_def.CopyFrom(self.graph_def)
        return model.SerializeToString()


def call(x, *outputs):
    return {"signature": "run", "inputs": {"x": x}, "outputs": {f"y{at}": y for at, y in enumerate(outputs)}}


# XNNPACK runs Neg and AddV2, but leaves Cumsum to the interpreter.
COMPUTE = {"Neg": lambda a, b: -a, "AddV2": np.add, "Cumsum": lambda a, b: np.cumsum(a)}
ACTIONS = st.sampled_from(["ReadVariableOp", "ReadVariableOp", "AssignVariableOp", "AssignAddVariableOp", *COMPUTE])
STEPS = st.lists(st.tuples(ACTIONS, st.integers(0, 1), st.integers(1, 4), st.integers(1, 4)), min_size=4, max_size=12)


def interpret(steps, state, x):
    values = [x] * 4
    for op, variable, a, b in steps:
        if op in COMPUTE:
            values.append(COMPUTE[op](values[-a], values[-b]))
        elif op == "ReadVariableOp":
            values.append(state[variable])
        else:
            state[variable] = values[-a] + (state[variable] if op == "AssignAddVariableOp" else 0)
    return values[-3:]


@settings(derandomize=True, deadline=None, max_examples=50)
@given(STEPS)
def test_reads_and_writes_keep_their_order(steps):
    net, state = Program(), [np.float32([1, 2, 3]), np.float32([-40, 50, 60])]
    handles, values = list(map(net.variable, state)), [net.input(np.zeros(3, np.float32))] * 4
    for op, variable, a, b in steps:
        if op in COMPUTE:
            values.append(net.op(op, values[-a], *{"AddV2": [values[-b]], "Cumsum": [0]}.get(op, [])))
        elif op == "ReadVariableOp":
            values.append(net.step(op, handles[variable], dtype=dtypes.FLOAT32))
        else:
            net.step(op, handles[variable], values[-a])
    data = convert(net.saved(*values[-3:]), verify=False).data
    calls = [call(x, *interpret(steps, state, x)) for x in np.float32([[7, 8, 9], [0, -1, 5], [2, 2, 2]])]
    for xnnpack in (True, False):
        check_calls(data, calls, xnnpack)


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_a_variable_may_grow(dtype):
    net = Program()
    handle, x = net.variable(np.zeros(0, dtype), (-1,)), net.input(np.zeros(2, dtype))
    longer = net.op("ConcatV2", net.step("ReadVariableOp", handle, dtype=net.types[x]), x, 0)
    net.step("AssignVariableOp", handle, longer)
    check_calls(convert(net.saved(longer)).data, [call([1, 2], [1, 2]), call([3, 4], [1, 2, 3, 4])])


def test_a_variable_of_strings_may_not_change():
    net = Program()
    handle = net.variable(np.array([b"a"]))
    old = net.step("ReadVariableOp", handle, dtype=dtypes.STRING)
    net.step("AssignVariableOp", handle, net.input(np.array([b"b"])))
    with pytest.raises(ConverterError, match="cannot keep a string"):
        convert(net.saved(old), allow_flex_ops=True)


def test_a_variable_needs_a_start_value():
    net = Program()
    handle = net.op("VarHandleOp", name="lost", dtype=dtypes.FLOAT32, shape=ShapeAttr(()))
    with pytest.raises(ConverterError, match="variable 'lost' has no start value"):
        convert(net.saved(net.op("Mul", net.input(1.0), net.step("ReadVariableOp", handle, dtype=dtypes.FLOAT32))))


def test_one_read_may_be_both_operands():
    net = Program()
    handle, x = net.variable(np.float32([1, 2])), net.input(np.zeros(2, np.float32))
    old = net.step("ReadVariableOp", handle, dtype=dtypes.FLOAT32)
    new = net.op("AddV2", old, old)
    net.step("AssignVariableOp", handle, new)
    check_calls(convert(net.saved(net.op("Sub", new, x))).data, [call([1, 1], [1.0, 3.0]), call([0, 0], [4.0, 8.0])])


@pytest.mark.parametrize(("op", "first", "second"), [("Mul", 64.0, 32.0), ("Div", 1.0, 2.0)])
def test_a_row_that_is_named_twice_is_scaled_twice(op, first, second):
    net = Program()
    handle = net.variable(np.float32([[5], [8]]))
    net.step(f"ResourceScatter{op}", handle, [1, 1], net.input(np.zeros((2, 1), np.float32)))
    result = convert(net.saved(net.step("ReadVariableOp", handle, dtype=dtypes.FLOAT32)))
    assert result.report.verification.status == "passed"
    check_calls(result.data, [call([[2], [4]], [[5.0], [first]]), call([[0.5], [1]], [[5.0], [second]])])


def test_a_variable_may_change_its_rank():
    net = Program()
    handle = net.op("VarHandleOp", dtype=dtypes.FLOAT32, shape=ShapeAttr(None))
    net.starts.append("^" + net.op("AssignVariableOp", handle, 7.0))
    old = net.step("ReadVariableOp", handle, dtype=dtypes.FLOAT32)
    net.step("AssignVariableOp", handle, net.input(np.zeros((1, 2), np.float32)))
    check_calls(convert(net.saved(old)).data, [call([[1, 2]], 7.0), call([[3, 4]], [[1.0, 2.0]])])


@pytest.mark.parametrize("is_read", [False, True])
def test_a_variable_stays_only_if_an_output_depends_on_it(is_read):
    net = Program()
    x, handle = net.input(np.ones(2, np.float32)), net.variable(np.zeros(2, np.float32))
    total = net.op("AddV2", net.step("ReadVariableOp", handle, dtype=dtypes.FLOAT32), x)
    net.step("AssignVariableOp", handle, total)
    result = convert(net.saved(net.op("Neg", total if is_read else x)))
    assert ("ASSIGN_VARIABLE" in operator_counts(result)) == is_read
    check_calls(result.data, [call([1.0, 1.0], [-y, -y]) for y in (1.0, 1.0 + is_read)])
