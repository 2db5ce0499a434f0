"""The `specialise` stage.

Old graphs give no shape to scalar inputs such as a step size. Tensor lists in a loop then have an unknown rank, and
cannot be converted, so the stage tries again with those inputs as scalars.
"""

from __future__ import annotations

from tflite_exporter.passes.control_flow.resources import rebuild_with_constant_resources
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.clone import Cloner
from tflite_exporter.schema.ir.graph import all_graphs
from tflite_exporter.schema.ir.model import Model


def specialise(source: Model) -> Model:
    """Inline, freeze, infer and fold. Inputs without a shape become scalars, if that lets the loops convert."""
    model = rebuild_with_constant_resources(source)
    unshaped = [name for name, value in source.inputs() if value.shape is None]
    if not unshaped or not _loop_lacks_rank(model):
        return model
    try:
        with_scalars = rebuild_with_constant_resources(with_scalar_inputs(source))
    except ConverterError:
        # The inputs cannot be scalars, so the first attempt is the result.
        return model
    with_scalars.warnings += [
        f"input {n!r} has no shape, so it was made a scalar; --shape gives another" for n in unshaped
    ]
    return model if _loop_lacks_rank(with_scalars) else with_scalars


def with_scalar_inputs(source: Model) -> Model:
    model = Cloner().clone_model(source)
    for _, value in model.inputs():
        value.shape = value.shape or ()
    return model


def _loop_lacks_rank(model: Model) -> bool:
    bodies = all_graphs(node.attrs["body"] for node in model.nodes() if node.op == "tf.While")
    refused = (node for body in bodies for node in body if node.unsupported)
    return any(value.shape is None for node in refused for value in node.inputs)
