"""Reads a .tflite file as a source. The graph as read has the file's own operators and tensors."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple

from tflite_exporter.base.selection import Selection, plain_name
from tflite_exporter.readers.bind_inputs import bind_inputs
from tflite_exporter.readers.crc import source_crc32c
from tflite_exporter.readers.cutting import Flat, cut
from tflite_exporter.readers.source import Source
from tflite_exporter.readers.tflite.description import Parser, SignatureInfo, TensorInfo, parse
from tflite_exporter.readers.tflite.entries import carried_entries, check_entries, read_packed_files
from tflite_exporter.readers.tflite.resizing import free_sizes
from tflite_exporter.readers.tflite.subgraphs import Subgraphs
from tflite_exporter.schema.errors import ConverterError, Unsupported, suggestion
from tflite_exporter.schema.ir.check import structural_faults
from tflite_exporter.schema.ir.clone import Cloner
from tflite_exporter.schema.ir.dims import known_sizes
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Node, Value
from tflite_exporter.schema.ir.model import DEFAULT_SIGNATURE, Model, Signature
from tflite_exporter.schema.tflite.stored import Part, StoredModel


class _Places(NamedTuple):
    """The indices in the file of one signature's subgraph, tensors and operators."""

    subgraph: int
    tensors: dict[Value, int]
    operators: dict[Node, int]


def read_tflite(source: Source, selection: Selection) -> Model:
    data = source.content()
    model, places, main = parse(data, source.label, partial(_read, keys=selection.signatures))
    is_cut = selection.inputs is not None or selection.outputs is not None
    if is_cut:
        _cut(model, selection, places[0].tensors)
    shapes = [{value: value.shape for value in signature.graph.inputs} for signature in model.signatures]
    # Setting an input that is an output too replaces that output, so the outputs are noted first.
    outputs = [list(signature.graph.outputs) for signature in model.signatures]
    constants = bind_inputs(model, selection)
    parts = {
        signature.key: _part(signature, place, stored_shapes, results, constants, is_cut)
        for signature, place, stored_shapes, results in zip(model.signatures, places, shapes, outputs, strict=True)
    }
    main_ends = [tuple(info.tensor or 0 for info in infos) for infos in (main.inputs, main.outputs)]
    model.packed_files = read_packed_files(data, source.path)
    is_bound = bool(selection.shapes or selection.values)
    freed, resized = free_sizes(model, shapes)
    model.stored = StoredModel(data, source.path, parts, main_ends[0], main_ends[1], is_bound, freed, resized)
    return model


def tflite_checksum(source: Source) -> tuple[int, str]:
    return source_crc32c(source), ""


def _read(parser: Parser, keys: Sequence[str] | None) -> tuple[Model, list[_Places], SignatureInfo]:
    """The model, the file's indices for each signature, and the inputs and outputs of the first subgraph."""
    parser.check_model()
    description = parser.describe()
    check_entries(description.metadata)
    subgraphs = Subgraphs(parser)
    model = Model([])
    places = []
    first_of_subgraph: dict[int, SignatureInfo] = {}
    for entry in _chosen(_entries(parser, description.signatures), keys):
        first = first_of_subgraph.setdefault(entry.subgraph, entry)
        if first is not entry and first == entry._replace(key=first.key):
            model.aliases[entry.key] = first.key
            continue
        tensors = subgraphs.tensors[subgraphs.graph(entry.subgraph)]
        cloner = Cloner()
        # A signature has a graph of its own, so that --shape and --outputs change nothing else.
        graph = cloner.clone_graph(subgraphs.graph(entry.subgraph))
        graph.outputs = [cloner.operand(tensors[info.tensor or 0]) for info in entry.outputs]
        if next(structural_faults(graph), None):
            raise ValueError(f"nothing computes an output of the signature {entry.key!r}")
        model.signatures.append(Signature(entry.key, graph, _names(entry.inputs), _names(entry.outputs)))
        tensor_places = {cloner.operand(value): place for place, value in enumerate(tensors)}
        places.append(_Places(entry.subgraph, tensor_places, {node: place for place, node in enumerate(graph)}))
    if keys is None and (unread := len(parser.subgraphs) - len(subgraphs.graphs)):
        if any(key.is_custom_op for key in description.operators):
            raise Unsupported(
                "it has subgraphs that only its custom operators can call, by numbers that would change; "
                "if they call none, name the signatures to keep with --signature"
            )
        model.warnings.append(f"nothing calls {unread} of the source's subgraphs, which are left out")
    model.description = parser.description
    model.metadata, warnings = carried_entries(description.metadata)
    model.warnings += warnings
    return model, places, parser.main_entry()


def _entries(parser: Parser, signatures: Sequence[SignatureInfo]) -> list[SignatureInfo]:
    """In the order of their subgraphs. The first subgraph is an entry point, whether a signature names it or not."""
    entries = [parser.with_all_outputs(entry, number) for number, entry in enumerate(signatures)]
    if all(entry.subgraph for entry in entries):
        entries.append(parser.main_entry())
    keys = [entry.key for entry in entries]
    if len(set(keys)) < len(keys):
        raise ValueError("two signatures have the same key")
    spare = DEFAULT_SIGNATURE
    while spare in keys:
        spare += "_"
    return sorted((entry._replace(key=entry.key or spare) for entry in entries), key=lambda entry: entry.subgraph)


def _chosen(entries: list[SignatureInfo], keys: Sequence[str] | None) -> list[SignatureInfo]:
    by_key = {entry.key: entry for entry in entries}
    for key in keys or ():
        if key not in by_key:
            raise Unsupported(f"it has no signature {key!r}, only {', '.join(by_key)}.{suggestion(key, by_key)}")
    return [by_key[key] for key in dict.fromkeys(keys)] if keys else entries


def _names(infos: Iterable[TensorInfo]) -> list[str]:
    """Unique names for these tensors. In a file without signatures, names may be missing or repeated."""
    names: dict[str, None] = {}
    for info in infos:
        name = info.name or f"t{info.tensor}"
        while name in names:
            name += "_"
        names[name] = None
    return list(names)


def _cut(model: Model, selection: Selection, places: dict[Value, int]) -> None:
    """Apply --inputs and --outputs. Each new input gets the index in `places` of the tensor that it replaces."""
    if len(model.signatures) > 1:
        keys = ", ".join(signature.key for signature in model.signatures)
        raise ConverterError(f"--inputs and --outputs cut one signature; choose one of {keys} with --signature")
    signature = model.signatures[0]
    computed = [value for value in signature.graph.values() if value.constant is None and value.role is None]
    tensors = {plain_name(value.name): value for value in reversed(computed) if value.name}
    model.signatures[0] = cut(Flat(signature, tensors), selection)
    for value in model.signatures[0].graph.inputs:
        if value not in places:
            places[value] = places[tensors[plain_name(value.name)]]


def _part(
    signature: Signature,
    places: _Places,
    inputs: Iterable[Value],
    outputs: Sequence[Value],
    constants: Mapping[Value, Array],
    is_cut: bool,
) -> Part:
    """`inputs` and `outputs` are those before --set."""
    fixed = [value for value in inputs if value in constants]
    return Part(
        places.subgraph,
        tuple(places.tensors[value] for value in (*signature.graph.inputs, *fixed)),
        tuple(places.tensors[value] for value in outputs),
        (*(known_sizes(value.shape) for value in signature.graph.inputs), *(constants[value].shape for value in fixed)),
        tuple(constants[value] for value in fixed),
        tuple(places.operators[node] for node in signature.graph) if is_cut else None,
    )
