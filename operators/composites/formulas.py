"""Functions that take several nodes in a source and are one builtin. Only the recognition rules build them."""

from tflite_exporter.operators.core.registry import axes_rule, declare_signature, lowering, shape_rule
from tflite_exporter.operators.support.permuting import along_last_axis, elementwise
from tflite_exporter.operators.support.shapes import same_shape


def _composite(name: str, signature: str, builtin: str) -> None:
    """Register a composite that lowers to `builtin`. Its attributes other than `T` become the builtin's options."""
    declare_signature(f"composite.{name}", signature)
    shape_rule(f"composite.{name}")(same_shape)
    lowering(f"composite.{name}")(lambda b, *inputs, T, **options: b.builtin(builtin, *inputs, **options))


_composite("HardSwish", "x:T | y:T | T", "HARD_SWISH")
_composite("Gelu", "x:T | y:T | T approximate", "GELU")
_composite("L2Normalize", "x:T | y:T | T", "L2_NORMALIZATION")
_composite("Prelu", "x:T alpha:T | y:T | T", "PRELU")


elementwise("composite.HardSwish", "composite.Gelu", "composite.Prelu")
axes_rule("composite.L2Normalize")(along_last_axis)
