"""Works out the shapes that follow from --shape and --set, and folds the arithmetic on them.

Builtins have no shape rules here, so the interpreter runs each graph, and shows what shapes its tensors take.
"""

from __future__ import annotations

import enum
import os
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tflite_exporter.base.scratch import scratch_folder, writing_scratch_files
from tflite_exporter.graph.prune import remove_unused
from tflite_exporter.operators.core.builtin import traits
from tflite_exporter.readers.tflite.description import SignatureInfo, describe_file
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.clone import Cloner
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import Dim, Shape, is_static, resizable, shape_text
from tflite_exporter.schema.ir.dtypes import BOOL, HANDLE_TYPES, Array
from tflite_exporter.schema.ir.graph import Graph, Node, Value
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.schema.tflite.stored import Encoded
from tflite_exporter.verifier.original import BUILT_IN_SIZES
from tflite_exporter.verifier.runnable import seeded_run
from tflite_exporter.verifier.validate import error_text, lacks_builtin, lacks_kernel
from tflite_exporter.writer.flatbuffer import tensor_names, write_model

_MAX_FOLDED = 1024
_SECONDS = 60.0
_SIZE_READERS = ("tfl.SHAPE", "tfl.RANK")
# The builtins whose output shapes depend on the values of their inputs.
_SIZED_BY_DATA = ("WHERE", "UNIQUE", "RANGE", "NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
# The builtins whose integer inputs are indices, which do not affect their output shapes.
_INDEXED = ("GATHER", "GATHER_ND", "EMBEDDING_LOOKUP", "DYNAMIC_UPDATE_SLICE", "HASHTABLE_FIND", "REVERSE_SEQUENCE")


class _DependsOn(enum.IntEnum):
    """What the shape of a tensor depends on."""

    NOTHING = 0
    INPUT_SIZES = 1
    DATA = 2


class _Run(NamedTuple):
    shapes: Mapping[Value, tuple[int, ...]]
    # The values of the graph's inputs, of the tensors that may be folded, and of those that are passed to subgraphs.
    arrays: Mapping[Value, Array]


def settle_sizes(model: Model) -> None:
    assert model.stored is not None
    with scratch_folder() as folder:
        for signature in model.signatures:
            settler = _Settler(os.path.join(folder, "probe.tflite"), model.stored.freed)
            settler.settle_signature(signature.graph, is_resized=signature.key in model.stored.resized)


class _Settler:
    def __init__(self, path: str, freed: Collection[Dim]) -> None:
        self._path, self._freed = path, freed

    def settle_signature(self, graph: Graph, is_resized: bool) -> None:
        """Run the graph and settle its shapes. A size that --shape has made unknown is tried as stored, and doubled."""
        probe, runs = _Probe(graph, (), self._path), []
        is_freed = any(size in self._freed for value in graph.inputs for size in value.shape or ())
        for factor in (1, 2) if is_freed else (1,):
            shapes = [_tried_shape(value.shape, self._freed, factor) for value in graph.inputs]
            try:
                runs.append(probe.run_seeded(shapes))
            except InterpreterError as error:
                if is_resized and not lacks_kernel(error) and not lacks_builtin(error):
                    tried = ", ".join(map(shape_text, shapes))
                    raise ConverterError(
                        f"the source does not run on inputs of shape {tried} ({error_text(error)}); {BUILT_IN_SIZES}"
                    ) from error
                return
        self._settle(graph, runs, set())

    def _settle(self, graph: Graph, runs: Sequence[_Run], known: set[Value]) -> dict[Value, _DependsOn]:
        """Set the shapes from `runs`, fold what is constant, and return what each computed tensor's shape depends on.

        `known` are the inputs whose content is the same on every call.
        """
        dependencies = {
            value: _DependsOn.NOTHING if is_static(value.shape) else _DependsOn.INPUT_SIZES for value in graph.inputs
        }
        folded = []
        for node in graph:
            depends_on = max(
                (dependencies.get(value, _DependsOn.NOTHING) for value in node.inputs), default=_DependsOn.NOTHING
            )
            is_known = [value in known or value.constant is not None for value in node.inputs]
            if node.subgraphs() and node.outputs:
                is_fixed = depends_on is _DependsOn.NOTHING and self._settle_subgraphs(node, runs[0], is_known)
                depends_on = depends_on if is_fixed else _DependsOn.DATA
            elif node.op == "tfl.CUSTOM" or not all(is_known[position] for position in _sizing_positions(node)):
                depends_on = _DependsOn.DATA
            for value in node.outputs:
                dependencies[value] = depends_on
                if value.dtype not in HANDLE_TYPES and value.role is None:
                    value.shape = _shape(value.shape, [run.shapes[value] for run in runs], depends_on, self._freed)
            if depends_on is _DependsOn.NOTHING and _may_fold(node) and (node.op in _SIZE_READERS or all(is_known)):
                results = [runs[0].arrays.get(value) for value in node.outputs]
                if all(result is not None and result.size <= _MAX_FOLDED for result in results):
                    known.update(node.outputs)
                    folded.append(node)
        for node in folded:
            for value in node.outputs:
                constant = Constant.of(runs[0].arrays[value], value.dtype)
                value.replace_uses(Value.of(constant, value.name, value.quantization))
        remove_unused(folded)
        return dependencies

    def _settle_subgraphs(self, node: Node, run: _Run, is_known: Sequence[bool]) -> bool:
        """Whether a loop keeps its shapes, or both branches give the same. Only then are the subgraphs replaced."""
        names, is_loop = traits(node).subgraphs, node.op == "tfl.WHILE"
        if not names or not all(value.constant or value in run.arrays for value in node.inputs):
            return False
        skipped = 0 if is_loop else 1
        arrays = [value.array if value.constant else run.arrays[value] for value in node.inputs[skipped:]]
        fixed = is_known[skipped:]
        if is_loop:
            body = node.attrs[names[1]]
            fixed = [given and old is new for given, old, new in zip(fixed, body.inputs, body.outputs, strict=True)]
        # Another node may call the same subgraphs with other shapes.
        copies = {name: Cloner().clone_graph(node.attrs[name]) for name in names}
        for graph in copies.values():
            for value, array in zip(graph.inputs, arrays, strict=True):
                value.shape = array.shape
            known = {value for value, given in zip(graph.inputs, fixed, strict=True) if given}
            try:
                inner = _Probe(graph, known, self._path).run(arrays)
            except InterpreterError:
                return False
            dependencies = self._settle(graph, [inner], known)
            if any(dependencies.get(value) for value in graph.outputs):
                return False
        first, second = ([value.shape for value in graph.outputs] for graph in copies.values())
        if second != ([array.shape for array in arrays] if is_loop else first):
            return False
        node.attrs.update(copies)
        return True


def _tried_shape(shape: Shape | None, freed: Collection[Dim], factor: int) -> tuple[int | None, ...] | None:
    if shape is None:
        return None
    return tuple(n if not isinstance(n, Dim) else n.initial * factor if n in freed else None for n in shape)


def _shape(
    stored: Shape | None, seen: Sequence[tuple[int, ...]], depends_on: _DependsOn, freed: Collection[Dim]
) -> Shape | None:
    """A tensor's new shape, from its `stored` shape and those `seen` in the runs.

    A size that the file leaves unknown stays unknown, unless the shape depends on nothing that can change.
    """
    if depends_on is _DependsOn.NOTHING:
        return seen[0]
    if stored is None or any(len(shape) != len(stored) for shape in seen):
        return None
    sizes: list[int | Dim] = []
    for old, *found in zip(stored, *seen, strict=True):
        in_file = old if not isinstance(old, Dim) else old.initial if old in freed else None
        holds = (
            in_file is not None
            and len(set(found)) == 1
            and (depends_on is _DependsOn.INPUT_SIZES or found[0] == in_file)
        )
        sizes.append(found[0] if holds else old if isinstance(old, Dim) else resizable(found[0]))
    return tuple(sizes)


def _sizing_positions(node: Node) -> list[int]:
    """The inputs whose content may decide the shapes of the results."""
    positions = range(len(node.inputs))
    if node.kind in _SIZED_BY_DATA:
        return list(positions)
    if node.kind in _INDEXED:
        return []
    if node.kind == "ONE_HOT":
        return [1]
    data = () if traits(node).stateful else positions[traits(node).data]
    return [
        position
        for position, value in enumerate(node.inputs)
        if position not in data and not (value.dtype.is_float or value.dtype is BOOL or value.quantization)
    ]


def _may_fold(node: Node) -> bool:
    """A DEQUANTIZE is never folded, because that would enlarge its weights, and neither is a node with state."""
    declared = traits(node)
    if not declared.name or declared.stateful or declared.effect or node.op == "tfl.DEQUANTIZE":
        return False
    return not any(value.role or value.dtype.numpy.hasobject for value in node.outputs)


class _Probe:
    """A file of one graph, whose outputs are the tensors that a `_Run` holds."""

    def __init__(self, graph: Graph, known: Collection[Value], path: str) -> None:
        self._graph, self._path = graph, path
        self._to_read = _tensors_to_read(graph, known)
        cloner = Cloner()
        copy = cloner.clone_graph(graph)
        copy.outputs = [cloner.operand(value) for value in dict.fromkeys((*self._to_read, *graph.outputs))]
        labels = [[f"{place}" for place in range(len(ends))] for ends in (copy.inputs, copy.outputs)]
        model = Model([Signature("probe", copy, *labels)])
        with writing_scratch_files():
            write_model(model, path)
        places = {value: place for place, value in enumerate(tensor_names(copy, None, model))}
        self._places = {
            value: places[cloner.values[value]] for node in graph for value in node.outputs if value.role != "absent"
        }
        self._count = len(places)
        entry = describe_file(path).signatures[0]
        self._entry: SignatureInfo = entry._replace(outputs=entry.outputs[: len(self._to_read)])

    def run_seeded(self, shapes: Sequence[tuple[int | None, ...] | None]) -> _Run:
        inputs = tuple(info._replace(shape=shape) for info, shape in zip(self._entry.inputs, shapes, strict=True))
        with seeded_run(self._path, self._entry._replace(inputs=inputs), False, _SECONDS) as (runner, arrays):
            return self._read(runner, arrays)

    def run(self, inputs: Sequence[Array]) -> _Run:
        with Isolated(Runner, self._path, False) as runner:
            runner.seconds = _SECONDS
            runner.call(Runner.run, self._entry, inputs)
            return self._read(runner, inputs)

    def _read(self, runner: Isolated[Runner], inputs: Sequence[Array]) -> _Run:
        shapes, results = runner.call(Runner.shapes, 0, self._count), runner.call(Runner.outputs, self._entry)
        arrays = dict(zip((*self._graph.inputs, *self._to_read), (*inputs, *results), strict=True))
        return _Run({value: shapes[place] for value, place in self._places.items()}, arrays)


def _tensors_to_read(graph: Graph, known: Collection[Value]) -> list[Value]:
    """The tensors that may follow from shapes and constants alone, and those that are passed to subgraphs."""
    foldable: dict[Value, None] = {}
    passed = []
    for node in graph:
        are_given = (value in foldable or value in known or _is_small(value) for value in node.inputs)
        if _may_fold(node) and (node.op in _SIZE_READERS or all(are_given)):
            foldable.update(dict.fromkeys(node.outputs))
        elif node.subgraphs():
            passed += [value for value in node.inputs if value.producer and value.dtype not in HANDLE_TYPES]
    return list(dict.fromkeys((*foldable, *passed)))


def _is_small(value: Value) -> bool:
    return value.constant is not None and value.constant.size <= _MAX_FOLDED and not isinstance(value.constant, Encoded)
