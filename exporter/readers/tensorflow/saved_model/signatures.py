"""Chooses the meta graph, the signatures and their tensors."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tflite_exporter.base.selection import Selection
from tflite_exporter.readers.tensorflow.frozen import FrozenGraph
from tflite_exporter.readers.tensorflow.node_index import PLACEHOLDERS, Endpoint, parse_endpoint
from tflite_exporter.schema.errors import ConverterError, suggestion
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.ir.model import DEFAULT_SIGNATURE
from tflite_exporter.schema.tensorflow.protos.saved_model_pb2 import MetaGraphDef, SavedModel, SignatureDef, TensorInfo
from tflite_exporter.schema.tensorflow.tensors import decode_shape

INIT_SIGNATURE = "__saved_model_init_op"
_NOT_SERVING = (INIT_SIGNATURE, "__saved_model_train_op")


class EntryPoint(NamedTuple):
    key: str
    input_names: list[str]
    feeds: dict[Endpoint, Value]
    output_names: list[str]
    fetches: list[Endpoint]


def choose_meta_graph(saved: SavedModel, tags: Sequence[str] | None) -> MetaGraphDef:
    if not saved.meta_graphs:
        raise ConverterError("the SavedModel has no graph; export it again")
    if not tags and len(saved.meta_graphs) == 1:
        return saved.meta_graphs[0]
    wanted = set(tags or ["serve"])
    for meta_graph in saved.meta_graphs:
        if set(meta_graph.meta_info_def.tags) == wanted:
            return meta_graph
    known = "; ".join(",".join(sorted(graph.meta_info_def.tags)) or "(none)" for graph in saved.meta_graphs)
    raise ConverterError(f"no graph has the tags {','.join(sorted(wanted))}; give --tags one of these sets: {known}")


def serving_keys(meta_graph: MetaGraphDef) -> list[str]:
    """The default comes first, because code that knows nothing of signatures runs the first one."""
    keys = [key for key in meta_graph.signature_def if key not in _NOT_SERVING]
    return sorted(keys, key=lambda key: (key != DEFAULT_SIGNATURE, key))


def choose_entry_points(meta_graph: MetaGraphDef, graph: FrozenGraph, selection: Selection) -> list[EntryPoint]:
    signatures = {key: meta_graph.signature_def[key] for key in serving_keys(meta_graph)}
    keys = _choose_keys(signatures, selection)
    return [_entry_point(key, signatures.get(key, SignatureDef()), graph, selection) for key in keys]


def _choose_keys(signatures: Mapping[str, SignatureDef], selection: Selection) -> list[str]:
    known = list(signatures)
    for key in selection.signatures or ():
        if key not in signatures:
            raise ConverterError(
                f"there is no signature {key!r}; the signatures are: {', '.join(known) or 'none'}."
                + suggestion(key, known)
            )
    if selection.signatures:
        return list(dict.fromkeys(selection.signatures))
    if not known and not selection.outputs:
        raise ConverterError(
            "the model has no signature; save it with `tf.saved_model.save(..., signatures=...)`, "
            "or name tensors with --inputs and --outputs"
        )
    fitting = [
        key
        for key in known
        if all(name in signatures[key].inputs for name in selection.inputs or ())
        and all(name in signatures[key].outputs for name in selection.outputs or ())
    ]
    return fitting or known[:1] or [DEFAULT_SIGNATURE]


def _entry_point(key: str, signature: SignatureDef, graph: FrozenGraph, selection: Selection) -> EntryPoint:
    index = graph.index

    def find(name: str, infos: Mapping[str, TensorInfo], role: str) -> Endpoint:
        if name in infos and not infos[name].name:
            raise ConverterError(
                f"{role} {name!r} of signature {key!r} is sparse or ragged; name its dense parts with --{role}s"
            )
        if name not in infos and parse_endpoint(name).node not in index.nodes:
            raise ConverterError(
                f"{name!r} is neither a tensor nor an {role} of signature {key!r}, which has: "
                f"{', '.join(_in_order(infos)) or 'none'}.{suggestion(name, [*infos, *index.nodes])}"
            )
        return index.lookup(infos[name].name if name in infos else name, role)

    output_names = list(selection.outputs or _in_order(signature.outputs))
    if not output_names:
        raise ConverterError(f"signature {key!r} has no outputs; choose others with --signature")
    fetches = [find(name, signature.outputs, "output") for name in output_names]
    named: dict[Endpoint, str] = {}
    for name in _in_order(signature.inputs) if selection.inputs is None else selection.inputs:
        if named.setdefault(find(name, signature.inputs, "input"), name) != name:
            raise ConverterError(f"input {name!r} is the same tensor as another input; choose one with --inputs")
    # A value may also be set for a tensor that the signature does not list, such as a training flag.
    settable = [n for n in selection.values if n in signature.inputs or parse_endpoint(n).node in index.nodes]
    bound = {find(name, signature.inputs, "input"): name for name in settable}
    if selection.inputs is None and selection.outputs:
        needed = index.needed(fetches, {*named, *bound})
        read = {*fetches, *(edge for name in needed for edge in index.edges(name))}
        named = {endpoint: name for endpoint, name in named.items() if endpoint in read}
        named.update((Endpoint(name), name) for name in needed if index.nodes[name].op in PLACEHOLDERS)
    named.update((endpoint, name) for endpoint, name in bound.items() if endpoint not in named)
    feeds = {endpoint: _feed(graph, endpoint, signature.inputs.get(name)) for endpoint, name in named.items()}
    return EntryPoint(key, list(named.values()), feeds, output_names, fetches)


def _feed(graph: FrozenGraph, endpoint: Endpoint, info: TensorInfo | None) -> Value:
    # An empty shape in a signature proves nothing: early exporters left it out.
    declared = info is not None and len(info.tensor_shape.dim) > 0
    value = graph.feed(endpoint, infer=not declared)
    if info is not None and declared:
        value.shape = decode_shape(info.tensor_shape).fresh()
    return value


def _in_order(infos: Mapping[str, TensorInfo]) -> list[str]:
    """Sorted, with `output_2` before `output_10`."""
    return sorted(infos, key=lambda name: (re.sub(r"[0-9]+", lambda digits: digits[0].zfill(10), name), name))
