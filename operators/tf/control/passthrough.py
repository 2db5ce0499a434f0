"""Operators that compute nothing at inference time."""

from __future__ import annotations

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value

_IDENTITIES = (
    "CheckNumerics",
    "CheckNumericsV2",
    "DebugGradientIdentity",
    "DebugIdentity",
    "DebugIdentityV2",
    "DeepCopy",
    "GuaranteeConst",
    "Identity",
    "PlaceholderWithDefault",
    "PreventGradient",
    "Print",
    "RefIdentity",
    "Snapshot",
    "StopGradient",
)
_DROPPED = ("Assert", "ControlTrigger", "DisableCopyOnRead", "NoOp", "PrintV2", "TensorArrayCloseV3")


@kernel(*_IDENTITIES)
def _identity(x: Array, *logged: Array) -> list[Array]:
    return [x]


@decomposition(*_IDENTITIES)
def _skip_identity(b: Builder, x: Value, *logged: Value) -> Value:
    return x


@kernel("IdentityN")
def _identity_n(*inputs: Array) -> tuple[Array, ...]:
    return inputs


@decomposition("IdentityN")
def _skip_identity_n(b: Builder, *inputs: Value) -> tuple[Value, ...]:
    return inputs


@kernel(*_DROPPED)
def _nothing(*inputs: Array) -> None:
    pass


@decomposition(*_DROPPED)
def _drop(b: Builder, *inputs: Value) -> list[Value]:
    return []
