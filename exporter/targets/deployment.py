"""The steps that a conversion for a named runtime or device adds to the pipeline."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from tflite_exporter.base.quantization import Settings
from tflite_exporter.operators.core.key import key_of
from tflite_exporter.passes.expansions.expand import expand
from tflite_exporter.passes.spectra.make_real import make_spectra_real
from tflite_exporter.passes.stages import Stage
from tflite_exporter.passes.workarounds.resized_subgraphs import keep_subgraphs_resizable
from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.kernels import ACTIVATION_TYPES
from tflite_exporter.schema.errors import ConverterError, name_nodes
from tflite_exporter.schema.ir.dims import is_static, shape_text
from tflite_exporter.schema.ir.dtypes import INT8, DType
from tflite_exporter.schema.ir.graph import Node, Quantization, Value
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.targets import gpu
from tflite_exporter.targets.micro import kernels as micro
from tflite_exporter.targets.micro.arena import estimate_arena
from tflite_exporter.targets.micro.order import order_for_memory
from tflite_exporter.targets.micro.softmax import protect_softmax
from tflite_exporter.targets.releases import Release
from tflite_exporter.targets.report import Fallback, TargetReport

_TARGETS = {"micro": micro.obstacle, "gpu": gpu.obstacle}


class Deployment:
    def __init__(self, runtime: str | None, target: str | None, settings: Settings) -> None:
        if target is not None and target not in _TARGETS:
            raise ConverterError(f"{target!r} is not a target; the targets are {' and '.join(_TARGETS)}")
        self._release = None if runtime is None else Release(runtime)
        self._target = target
        self.interpreter = self._release.installed_interpreter() if self._release else None
        self.uses_xnnpack = target != "micro"
        self.quantization = self._suited(settings)

    def prepare(self, source: Model) -> None:
        """A target needs static shapes. An unknown batch becomes 1, and any other size is the user's to give."""
        source.names_weights = self._target != "micro"
        if self._release:
            self._release.check_inputs(source)
        for name, value in source.inputs() if self._target else ():
            if value.shape is None or not is_static(value.shape[1:]):
                raise ConverterError(
                    f"--target {self._target} needs static shapes, but input {name!r} is "
                    f"{value.dtype}{shape_text(value.shape)}; give its shape with --shape"
                )
            if not is_static(value.shape):
                value.shape = (1, *value.shape[1:])

    def stages(self) -> Iterator[Stage]:
        """The expansions of a model in float, before it is verified."""
        if self._target == "micro":
            yield Stage("make-spectra-real", make_spectra_real, is_early=True)
        if self._release and not self._release.resizes_subgraphs:
            yield Stage("keep-subgraphs-resizable", keep_subgraphs_resizable)
        if self._target == "gpu":
            yield Stage("expand-for-gpu", partial(expand, obstacle=lambda n: gpu.obstacle(n) or self._refusal(n)))
        if dtype := ACTIVATION_TYPES.get(self.quantization.mode or ""):
            yield Stage("expand-for-integers", partial(expand, obstacle=partial(self._would_stay_float, dtype)))
        # A node that cannot leave the CPU, or cannot become integer, must at least run.
        yield Stage("expand-for-target", partial(expand, obstacle=self._refusal))

    def admit(self, model: Model) -> bool:
        """Refuse what would not run. Returns whether the model has changed, so that it must be written again."""
        if self._target == "micro":
            micro.check_signatures(model)
        groups: dict[tuple[str, str], list[str]] = {}
        for node in model.nodes():
            if reason := self._refusal(node):
                groups.setdefault((key_of(node).name, reason), []).append(node.name)
        if groups:
            lines = [f"{op} ({name_nodes(names, 3)}): {reason}" for (op, reason), names in sorted(groups.items())]
            raise ConverterError(
                "some operators cannot run there:\n  "
                + "\n  ".join(lines)
                + "\nCut them off with --inputs and --outputs"
                + (", or name a later --runtime" if self._release else "")
            )
        changes = [protect_softmax(model), order_for_memory(model)] if self._target == "micro" else []
        return any([*changes, self._release is not None and self._release.label_versions(model)])

    def report(self, model: Model) -> TargetReport:
        return TargetReport(
            self.interpreter,
            estimate_arena(model) if self._target == "micro" else None,
            tuple(_fallbacks(model)) if self._target == "gpu" else None,
        )

    def _suited(self, settings: Settings) -> Settings:
        if self._target == "micro" and settings.mode in ("dynamic", "float16", "int4"):
            raise ConverterError(f"TFLite Micro cannot run {settings.mode} quantization; use --quantize int8")
        if settings.mode == "int4" and (self._target == "gpu" or (self._release and not self._release.has_int4)):
            device = f"release {self._release.name}" if self._release and not self._target else "the GPU delegate"
            raise ConverterError(f"{device} cannot run int4 weights; use --quantize dynamic")
        if settings.sparse and (reason := self._sparse_obstacle(settings.mode)):
            raise ConverterError(f"{reason}; leave out --sparse")
        too_new = self._release is not None and not self._release.has_per_channel_dense
        # With float activations, a scale for each channel takes a version that the GPU delegate refuses.
        too_new |= self._target == "gpu" and settings.mode == "dynamic"
        per_channel = settings.per_channel_dense and not too_new
        return settings._replace(
            per_channel_dense=per_channel,
            scales_cost_memory=self._target == "micro",
            prefers_integers=self._target == "micro",
            mixes_float16=self._release is None or self._release.has_float16_weights,
            mixes_int16=self._release is None or self._release.widens_int8,
            xnnpack=self.uses_xnnpack,
            lacks_kernel=self._lacks_integer_kernel,
        )

    def _sparse_obstacle(self, mode: str | None) -> str | None:
        if self._target == "micro":
            return "TFLite Micro cannot read sparse weights"
        if self._target == "gpu" and mode not in (None, "float16"):
            return "the GPU delegate reads sparse weights only in float32 and float16"
        if self._release and not self._release.has_sparse_weights:
            return f"--runtime {self._release.name} is too old for sparse weights"
        return None

    def _refusal(self, node: Node) -> str | None:
        if self._release and (reason := self._release.obstacle(node)):
            return f"{reason}, but --runtime is {self._release.name}"
        if self._target == "micro" and (reason := micro.obstacle(node)):
            return f"in TFLite Micro, {reason}"
        return None

    def _lacks_integer_kernel(self, node: Node, dtype: DType) -> str | None:
        quantized = _on_integers(node, dtype)
        # Two cases ignore the GPU delegate: int16, which it lacks altogether, and an embedding table, which is better
        # looked up on the CPU than stored in float.
        if self._target == "gpu" and dtype is INT8 and node.inputs[0].constant is None:
            return self._refusal(quantized) or gpu.version_obstacle(quantized)
        return self._refusal(quantized)

    def _would_stay_float(self, dtype: DType, node: Node) -> str | None:
        """Why the target cannot run this node at all, or cannot run it on integers although LiteRT can."""
        lacking = None if kernels.obstacle(node, dtype) else self._lacks_integer_kernel(node, dtype)
        return self._refusal(node) or lacking


def _on_integers(node: Node, dtype: DType) -> Node:
    """A node outside any graph, with the types that quantization would give this one."""
    types = dict.fromkeys((*kernels.data_inputs(node), *kernels.data_outputs(node)), dtype)
    if weights := kernels.weights_of(node):
        types[node.inputs[weights.position]] = INT8

    def stand_in(value: Value) -> Value:
        copy = Value(types.get(value, value.dtype), value.shape)
        copy.constant = value.constant
        # Only whether a tensor has a scale matters here.
        copy.quantization = Quantization((0.5,), (0,)) if value in types else None
        return copy

    return Node(node.op, map(stand_in, node.inputs), map(stand_in, node.outputs), node.attrs, node.name)


def _fallbacks(model: Model) -> Iterator[Fallback]:
    for node in model.nodes():
        if reason := gpu.fallback_reason(node):
            yield Fallback(node.name, key_of(node).name, reason)
