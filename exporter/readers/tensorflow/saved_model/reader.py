"""Loads a SavedModel as a serving session would: the restore operator, then the init operator, then signatures."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain

from tflite_exporter.base.selection import Selection, plain_name
from tflite_exporter.readers.cutting import cut, flatten
from tflite_exporter.readers.source import Source
from tflite_exporter.readers.tensorflow.frozen import FrozenGraph
from tflite_exporter.readers.tensorflow.inner_tensors import inner_names, whole
from tflite_exporter.readers.tensorflow.node_index import CONTROL, Endpoint, NodeIndex
from tflite_exporter.readers.tensorflow.protobuf import parse_message
from tflite_exporter.readers.tensorflow.resources import (
    HANDLE_OPS,
    ResourceImporter,
    handles_in,
    resource_name,
    set_start_values,
)
from tflite_exporter.readers.tensorflow.saved_model.assets import bind_asset_names, read_asset
from tflite_exporter.readers.tensorflow.saved_model.checkpoint import Checkpoint
from tflite_exporter.readers.tensorflow.saved_model.object_graph import captured_variables, checkpoint_keys
from tflite_exporter.readers.tensorflow.saved_model.restore import Saved, trace_restore
from tflite_exporter.readers.tensorflow.saved_model.signatures import (
    INIT_SIGNATURE,
    choose_entry_points,
    choose_meta_graph,
    serving_keys,
)
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.dims import may_equal, shape_text
from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import MetaGraphDef, SavedModel

_INIT_COLLECTIONS = ("saved_model_main_op", "legacy_init_op")


def read_saved_model(source: Source, selection: Selection) -> Model:
    """Variables stay variables here. The model's initializer gives them their values."""
    file = source.graph_file()
    folder = file.folder
    meta_graph = choose_meta_graph(parse_message(SavedModel, file.read_bytes(), file.label), selection.tags)
    graph = FrozenGraph(meta_graph.graph_def)
    bind_asset_names(meta_graph, graph.index)
    importer = ResourceImporter(graph.index, graph.library)
    model = Model([])
    keys = {name for found in meta_graph.signature_def.values() for name in (*found.inputs, *found.outputs)}
    inner = inner_names(selection, graph.index, graph.library, keys)
    signatures = (
        Signature(key, importer.graph(key, feeds, fetches), input_names, output_names)
        for key, input_names, feeds, output_names, fetches in choose_entry_points(
            meta_graph, graph, whole(selection, inner)
        )
    )
    model.signatures = _cut_inside(signatures, selection, inner) if inner else list(signatures)
    model.is_cut_inside_functions = bool(inner)
    used = handles_in(model)
    if used:
        model.initializer = importer.graph("initializer", {}, [], _init_targets(meta_graph, graph.index, used))
        set_start_values(model, _saved_contents(handles_in(model), meta_graph, graph, folder))
    if folder is not None:
        model.files = [file.path or "", *_files_in(folder, "variables"), *_files_in(folder, "assets")]
        for node in model.nodes():
            if node.op == "tf.InitializeTableFromTextFileV2":
                node.attrs["_read_asset"] = partial(read_asset, folder)
    return model


def signature_keys(source: Source, tags: Sequence[str] | None) -> list[str]:
    file = source.graph_file()
    return serving_keys(choose_meta_graph(parse_message(SavedModel, file.read_bytes(), file.label), tags))


def _cut_inside(signatures: Iterable[Signature], selection: Selection, inner: Iterable[str]) -> list[Signature]:
    """Without --signature, the first one that has these tensors is cut. If none has, the first one says so."""
    flats = map(flatten, signatures)
    if selection.signatures:
        return [cut(flat, selection) for flat in flats]
    first = next(flats)
    fitting = (flat for flat in chain([first], flats) if all(plain_name(name) in flat.tensors for name in inner))
    return [cut(next(fitting, first), selection)]


def _files_in(folder: str, part: str) -> list[str]:
    return sorted(os.path.join(root, name) for root, _, names in os.walk(os.path.join(folder, part)) for name in names)


def _init_targets(meta_graph: MetaGraphDef, index: NodeIndex, used: Iterable[str]) -> list[str]:
    """The steps of the init operator that concern the `used` resources, or resources that such steps need."""
    roots = [info.name for info in meta_graph.signature_def[INIT_SIGNATURE].outputs.values()]
    roots = roots or [name for key in _INIT_COLLECTIONS for name in meta_graph.collection_def[key].node_list.value]
    pending = [index.lookup(root, "init operator").node for root in roots[:1]]
    seen = set(pending)
    touched: dict[str, set[str]] = {}
    for name in pending:
        if name in index.nodes and index.nodes[name].op == "NoOp":
            following = [edge.node for edge in index.edges(name) if edge.node not in seen]
            seen.update(following)
            pending += following
        else:
            nodes = [index.nodes[needed] for needed in index.needed([Endpoint(name, CONTROL)], ())]
            touched[name] = {resource_name(node) for node in nodes if node.op in HANDLE_OPS}
    wanted = set(used)
    while more := [names for names in touched.values() if names & wanted and not names <= wanted]:
        wanted.update(*more)
    return [name for name, names in touched.items() if names & wanted]


def _saved_contents(
    handles: dict[str, Node], meta_graph: MetaGraphDef, graph: FrozenGraph, folder: str | None
) -> dict[str, list[Constant]]:
    op, objects = meta_graph.saver_def.restore_op_name, meta_graph.object_graph_def
    restored = trace_restore(graph.index, graph.library.functions, op) if op else {}
    missed = [name for name, node in handles.items() if node.kind == "VarHandleOp" and name not in restored]
    captured = captured_variables(objects, graph.index) if missed else {}
    if not any(name in restored or name in captured for name in handles):
        return {}
    if folder is None:
        raise ConverterError("the model's variables are in files beside it; give the path of its folder")
    checkpoint = Checkpoint(os.path.join(folder, "variables", "variables"))
    keys = checkpoint_keys(objects, checkpoint) if captured else {}
    restored.update((name, [Saved(keys[captured[name]], None)]) for name in missed if captured.get(name) in keys)
    contents = {}
    for name in filter(restored.__contains__, handles):
        try:
            contents[name] = _contents(handles[name], restored[name], checkpoint)
        except ConverterError as error:
            raise ConverterError(f"variable {name!r}: {error}") from error
    return contents


def _contents(handle: Node, saved: list[Saved | None], checkpoint: Checkpoint) -> list[Constant]:
    is_variable = handle.op == "tf.VarHandleOp"
    constants = [checkpoint.tensor(*item) for item in saved if item is not None]
    if len(constants) != len(saved) or len(saved) != (1 if is_variable else 2):
        raise ConverterError("its value is computed while the checkpoint is restored; save it as a plain tf.Variable")
    if is_variable:
        dtype, found = handle.attrs.get("dtype"), constants[0]
        sizes = handle.attrs["shape"].fresh() if "shape" in handle.attrs else None
        fits = sizes is None or (len(sizes) == len(found.shape) and all(map(may_equal, sizes, found.shape)))
        if found.dtype is not dtype or not fits:
            raise ConverterError(
                f"it is {dtype}{shape_text(sizes)}, but the checkpoint has {found.dtype}{shape_text(found.shape)}; "
                "use the checkpoint that was saved with this model"
            )
    return constants
