"""Old graphs give no shape to inputs such as a step size. That hides the ranks which lists in a loop need."""

from __future__ import annotations

from tflite_exporter.passes.control_flow.resources import rebuild_with_constant_resources
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.graph import all_graphs
from tflite_exporter.schema.ir.model import Model


def rebuild_with_scalar_parameters(source: Model) -> Model:
    """Rebuild a model. Its inputs without a shape become scalars, in `source` too, if that lets its loops convert."""
    model = rebuild_with_constant_resources(source)
    unshaped = {
        value: name
        for signature in source.signatures
        for name, value in zip(signature.input_names, signature.graph.inputs, strict=True)
        if value.shape is None
    }
    if not unshaped or not _loop_lacks_rank(model):
        return model
    for value in unshaped:
        value.shape = ()
    try:
        with_scalars = rebuild_with_constant_resources(source)
    except ConverterError:
        # They are not scalars, so the first refusal stands.
        with_scalars = model
    if _loop_lacks_rank(with_scalars):
        for value in unshaped:
            value.shape = None
        return model
    notes = [
        f"input {name!r} has no shape, so it was made a scalar; --shape gives another" for name in unshaped.values()
    ]
    with_scalars.warnings = [*with_scalars.warnings, *notes]
    return with_scalars


def _loop_lacks_rank(model: Model) -> bool:
    bodies = all_graphs(node.attrs["body"] for node in model.nodes() if node.op == "tf.While")
    refused = (node for body in bodies for node in body if "_unsupported" in node.attrs)
    return any(value.shape is None for node in refused for value in node.inputs)
