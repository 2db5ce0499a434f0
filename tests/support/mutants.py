"""Spoils converted files in one place each, and sees whether `verify` notices."""

import tempfile
from collections import Counter
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from tflite_exporter import ConverterError, convert, verify
from tflite_exporter.readers.tflite.description import describe_file
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.verifier.compare import difference

_OTHER_OPTION = {
    "fusedActivationFunction": lambda kind: int(not kind),
    "padding": lambda kind: 1 - kind,
    "dilationWFactor": lambda factor: factor + 1,
    "filterWidth": lambda width: width + 1,
    "alignCorners": lambda flag: not flag,
    "halfPixelCenters": lambda flag: not flag,
    "adjY": lambda flag: not flag,
    "axis": lambda axis: axis - 1,
    "alpha": lambda slope: slope * 2,
    "beta": lambda factor: factor * 2,
}


def faults(data):
    """(kind, description, change) for each fault. `change` spoils an unpacked model in place."""
    model = schema.ModelT.InitFromPackedBuf(data)
    for number, subgraph in enumerate(model.subgraphs):
        for tensor in subgraph.tensors:
            if tensor.type == schema.TensorType.FLOAT32 and _size(model, tensor) > 4:
                for name in (
                    ("reversed", "mirrored") if len(tensor.shape) == 4 and tensor.shape[2] > 1 else ["reversed"]
                ):
                    yield "weights", f"{tensor.name.decode()} {name}", _flip(tensor, None if name == "reversed" else 2)
        made = [] if subgraph.inputs is None else list(subgraph.inputs)
        for index, operator in enumerate(subgraph.operators):
            if operator.outputs is None or not len(operator.outputs):
                continue
            label = subgraph.tensors[operator.outputs[0]].name.decode()
            for name in filter(lambda name: hasattr(operator.builtinOptions, name), _OTHER_OPTION):
                yield "options", f"{name} of {label}", _set_option(number, index, name)
            for operands in _other_operands(subgraph, [] if operator.inputs is None else list(operator.inputs), made):
                yield "operands", f"operands of {label}", _set_operands(number, index, operands)
            made += list(operator.outputs)


def _size(model, tensor):
    content = model.buffers[tensor.buffer].data
    return 0 if content is None else len(content)


def _flip(tensor, axis):
    def change(model):
        buffer = model.buffers[tensor.buffer]
        weights = np.frombuffer(bytes(buffer.data), np.float32).reshape(tensor.shape)
        buffer.data = np.frombuffer(np.flip(weights, axis).tobytes(), np.uint8)

    return change


def _set_option(number, index, name):
    def change(model):
        options = model.subgraphs[number].operators[index].builtinOptions
        setattr(options, name, _OTHER_OPTION[name](getattr(options, name)))

    return change


def _set_operands(number, index, operands):
    def change(model):
        model.subgraphs[number].operators[index].inputs = operands

    return change


def _other_operands(subgraph, operands, made):
    """The first two swapped, and the first replaced with the latest other tensor of its type and shape."""

    def form(index):
        tensor = subgraph.tensors[index]
        return tensor.type, None if tensor.shape is None else tuple(tensor.shape)

    if len(operands) > 1 and operands[0] != operands[1] >= 0 and form(operands[0]) == form(operands[1]):
        yield [operands[1], operands[0], *operands[2:]]
    alike = [index for index in made if operands and index not in operands and form(index) == form(operands[0])]
    if alike:
        yield [alike[-1], *operands[1:]]


def spoiled(data, change):
    model, builder = schema.ModelT.InitFromPackedBuf(data), flatbuffers.Builder(len(data) + 4096)
    change(model)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def hunt(source, calls, limit=None, **selection):
    """Count the mutants of `source` that `calls`, real inputs by name or in order, expose. `verify` is not given those.

    Returns the counts by kind, and a sentence for each that `verify` did not fail. Of each kind, `limit` are drawn.
    """
    data = convert(source, verify=False, allow_custom_ops=True, **selection).data
    by_kind = {}
    for kind, *fault in faults(data):
        by_kind.setdefault(kind, []).append(fault)
    exposed, missed, right = Counter(), [], _outputs(data, calls)
    for kind, candidates in by_kind.items():
        for position in np.random.default_rng(0).permutation(len(candidates))[:limit]:
            description, change = candidates[position]
            mutant = spoiled(data, change)
            try:
                pairs = zip(_outputs(mutant, calls), right, strict=True)
            except InterpreterError:
                # It does not even run, which is no test of the verifier.
                continue
            if any(difference(got, wanted, 1e-3) for got, wanted in pairs):
                exposed[kind] += 1
                try:
                    missed.append(f"{description}: {verify(source, mutant, **selection).status}")
                except ConverterError as error:
                    assert "verification failed" in str(error), error
    return exposed, missed


def _outputs(data, calls):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.tflite")
        path.write_bytes(data)
        entry = describe_file(str(path)).signatures[0]
        with Isolated(Runner, str(path)) as runner:
            runner.seconds = 20
            inputs = [[call[info.name] for info in entry.inputs] if isinstance(call, dict) else call for call in calls]
            return [output for arrays in inputs for output in runner.call(Runner.run, entry, arrays)]
