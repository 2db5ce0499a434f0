"""Adds to a refusal the flags that get past it. Each is tried first, so the advice leads to a model."""

from __future__ import annotations

import shlex
from collections.abc import Collection, Iterator, Sequence

from tflite_exporter.base.options import Options
from tflite_exporter.base.selection import Selection, plain_name
from tflite_exporter.passes.advice.ends import Cut, plan_cut
from tflite_exporter.passes.foreign import FLEX_FLAG, ForeignOperators, Obstacle, admit_foreign_ops
from tflite_exporter.passes.stages import lower_model
from tflite_exporter.readers.cutting import flatten
from tflite_exporter.readers.formats import read_model
from tflite_exporter.readers.source import GRAPH_DEF, KERAS, SAVED_MODEL, Source, errors_in
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.schema.ir.model import Model

_MAX_SIGNATURES = 8
# Prefixes of the names of operators that have weights.
_LAYERS = ("BatchMatMul", "BlockLSTM", "Conv", "CudnnRNN", "DepthwiseConv", "Einsum", "MatMul", "ResourceGather")


class Advisor:
    def __init__(self, source: Source, selection: Selection, options: Options) -> None:
        self._source, self._selection, self._options = source, selection, options

    def explain(self, error: ConverterError, as_read: Model | None) -> ConverterError:
        """`as_read` is None if reading failed."""
        obstacles = error.obstacles if isinstance(error, ForeignOperators) else []
        training_advice = self._training_graph_advice()
        advice = training_advice or self.advice(as_read, obstacles)
        if isinstance(error, ForeignOperators) and (training_advice or self._options.target is not None):
            # Flex is no answer to a training graph's gradients, and no --target has the Flex delegate.
            error = error.without_flag(FLEX_FLAG)
        return ConverterError("\n".join([str(error), *advice]))

    def advice(self, as_read: Model | None, obstacles: Sequence[Obstacle]) -> list[str]:
        """Sentences that suggest other signatures, or a cut that removes these obstacles."""
        if self._source.read:
            return []
        nodes = {name for obstacle in obstacles for name in obstacle.nodes}
        return [*self._other_signatures(), *self._cuts(as_read, nodes)]

    def _attempt(self, selection: Selection) -> Model | None:
        """Try to convert with this selection. Returns the model as read, or None if it is refused."""
        try:
            with errors_in(self._source.label):
                as_read = read_model(self._source, selection)
                custom, flex = self._options.allow_custom_ops, self._options.allow_flex_ops
                admit_foreign_ops(lower_model(as_read), allow_custom_ops=custom, allow_flex_ops=flex)
        except ConverterError:
            # This suggestion does not work, so it is dropped. The user sees only the original error.
            return None
        return as_read

    def _training_graph_advice(self) -> list[str]:
        """For a GraphDef that includes its training nodes, suggests the outputs that are its predictions."""
        if self._source.format != GRAPH_DEF or self._source.read or self._selection.outputs is not None:
            return []
        from tflite_exporter.readers.tensorflow.lean_graph import read_lean_graph
        from tflite_exporter.readers.tensorflow.node_index import NodeIndex
        from tflite_exporter.readers.tensorflow.training_graphs import likely_outputs, training_note

        try:
            outputs = likely_outputs(NodeIndex(read_lean_graph(self._source)[0].node))
        except ConverterError:
            # The file is damaged, and the original error says so.
            return []
        if not outputs or not self._attempt(self._selection._replace(outputs=outputs)):
            return []
        note = training_note(outputs)
        return [note[0].upper() + note[1:]]

    def _other_signatures(self) -> Iterator[str]:
        if self._source.format != SAVED_MODEL or self._selection.inputs or self._selection.outputs:
            return
        from tflite_exporter.readers.tensorflow.saved_model.reader import signature_keys

        try:
            keys = signature_keys(self._source, self._selection.tags)
        except ConverterError:
            # The file is damaged, and the original error says so.
            return
        tried = list(self._selection.signatures or keys)
        if not set(tried) <= set(keys):
            return
        others = [key for key in keys if [key] != tried][:_MAX_SIGNATURES]
        good = [key for key in others if self._attempt(self._selection._replace(signatures=[key]))]
        if len(good) > 1 and not self._attempt(self._selection._replace(signatures=good)):
            del good[1:]
        if good:
            flags = shlex.join(word for key in good for word in ("--signature", key))
            yield f"{'These signatures convert' if good[1:] else 'This signature converts'}: {flags}"

    def _cuts(self, as_read: Model | None, nodes: Collection[str]) -> Iterator[str]:
        for signatures, cut in self._planned_cuts(as_read, nodes):
            selection = self._cut_selection(signatures, cut)
            if model := self._attempt(selection):
                yield _cut_note(model, signatures, cut)
                return

    def _planned_cuts(self, as_read: Model | None, nodes: Collection[str]) -> Iterator[tuple[list[str], Cut]]:
        if self._source.format == KERAS:
            from tflite_exporter.readers.keras.cutting import outline

            try:
                signature, unknown = outline(self._source)
            except ConverterError:
                # The file is damaged, and the original error says so.
                return
            layers = {name.partition("/")[0] for name in nodes}
            obstacles = [node for node in signature.graph if node in unknown or node.name in layers]
            if obstacles and (cut := plan_cut(signature, obstacles, lambda node: node.attrs["has_weights"])):
                yield [], cut
        elif as_read and nodes:
            for signature in as_read.signatures[:_MAX_SIGNATURES]:
                flat = flatten(signature).signature
                obstacles = [node for node in flat.graph if any(inner.name in nodes for inner in node.with_nested())]
                if obstacles and (cut := plan_cut(flat, obstacles, _is_layer)):
                    yield [signature.key] if len(as_read.signatures) > 1 else [], cut

    def _cut_selection(self, signatures: Sequence[str], cut: Cut) -> Selection:
        old = self._selection
        shapes = old.shapes
        if cut.inputs is not None:
            kept = set(map(plain_name, cut.inputs))
            shapes = {name: shape for name, shape in shapes.items() if plain_name(name) in kept}
        return old._replace(
            inputs=cut.inputs or old.inputs,
            outputs=cut.outputs or old.outputs,
            signatures=signatures or old.signatures,
            shapes=shapes,
        )


def _is_layer(node: Node) -> bool:
    """Whether the node has weights. In a frozen graph, an embedding is a Gather on a constant matrix."""
    table = node.inputs[0] if node.op in ("tf.Gather", "tf.GatherV2") else None
    table = table.producer.inputs[0] if table and table.producer and table.producer.op == "tf.Identity" else table
    is_embedding = table is not None and table.constant is not None and table.dtype.is_float and table.rank == 2
    return is_embedding or any(inner.kind.startswith(_LAYERS) for inner in node.with_nested())


def _cut_note(model: Model, signatures: Sequence[str], cut: Cut) -> str:
    words = [word for key in signatures for word in ("--signature", key)]
    tasks = []
    if cut.inputs:
        words += ["--inputs", ",".join(cut.inputs)]
        tasks.append(
            "computes " + " and ".join(f"{name} ({x.dtype}{shape_text(x.shape)})" for name, x in model.inputs())
        )
    if cut.outputs:
        words += ["--outputs", ",".join(cut.outputs)]
        tasks.append("takes the last steps itself")
    return f"The rest converts, if your app {', and '.join(tasks)}: {shlex.join(words)}"
