"""What one release of TFLite can run."""

from __future__ import annotations

import re

from tflite_exporter.operators.core.key import key_of
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.releases import first_releases, release_order
from tflite_exporter.writer.minimum_runtime import INT4_FROM, LIFTED_IN, unversioned_input, unversioned_use

# These versions announce a choice of bias type for int16 activations. The 64-bit bias that we write is older.
_EARLIER_VERSIONS = {("CONV_2D", 8): 4, ("FULLY_CONNECTED", 11): 7, ("TRANSPOSE_CONV", 5): 3}
# A grouped convolution on int16 has no version of its own in between.
_GROUPED = ("CONV_2D", 6)
_PER_CHANNEL_DENSE = ("FULLY_CONNECTED", 12)


class Release:
    def __init__(self, text: str) -> None:
        """`text` is such as `2.14` or `2.14.0`."""
        known = sorted({release_order(release)[:2] for release in first_releases().values()})
        numbers = (
            re.fullmatch(r"([0-9]{1,3})\.([0-9]{1,3})(?:\.([0-9]{1,3}))?", text) if isinstance(text, str) else None
        )
        self._order = tuple(map(int, numbers.groups("0"))) if numbers else ()
        if self._order[:2] not in known:
            first, last = (".".join(map(str, release)) for release in (known[0], known[-1]))
            raise ConverterError(
                f"{text!r} is not a TFLite release; give one from {first} to {last} as text, such as '2.14'"
            )
        self.name = text

    @property
    def has_per_channel_dense(self) -> bool:
        return self._has(*_PER_CHANNEL_DENSE)

    @property
    def has_int4(self) -> bool:
        return self._order >= release_order(INT4_FROM)

    @property
    def has_float16_weights(self) -> bool:
        return self._has("DEQUANTIZE", 3)

    @property
    def widens_int8(self) -> bool:
        """Whether it takes a quantized tensor from int8 to int16, which begins with a cast to int32."""
        return self._has("CAST", 3)

    @property
    def has_sparse_weights(self) -> bool:
        """DENSIFY is older, but dynamic quantization needs a DEQUANTIZE with a scale for each channel after it."""
        return self._has("DEQUANTIZE", 5)

    @property
    def resizes_subgraphs(self) -> bool:
        return self._order >= release_order(LIFTED_IN)

    def check_inputs(self, model: Model) -> None:
        for name, value in model.inputs():
            if (need := unversioned_input(value)) and self._order < release_order(need.release):
                raise ConverterError(
                    f"input {name!r}: {need.use} needs release {need.release}, but --runtime is {self.name}; "
                    "name a later one, or start after the input's cast with --inputs"
                )

    def obstacle(self, node: Node) -> str | None:
        if node.op == "tfl.CUSTOM":
            return None
        if (need := unversioned_use(node)) and self._order < release_order(need.release):
            return f"{need.use} needs release {need.release}"
        version = self._version(node)
        if self._has(node.kind, version):
            return None
        needed = first_releases().get((node.kind, version))
        return f"version {version} needs " + (f"release {needed}" if needed else "a later release")

    def label_versions(self, model: Model) -> bool:
        """Give each node the version under which this release knows it. Returns whether any has changed."""
        builtins = (node for node in model.nodes() if node.op != "tfl.CUSTOM")
        changed = [node for node in builtins if self._version(node) != key_of(node).version]
        for node in changed:
            node.version = self._version(node)
        return bool(changed)

    def installed_interpreter(self) -> str | None:
        """The name and version of tflite-runtime, if that of this release is installed."""
        from importlib import metadata

        try:
            version = metadata.version("tflite-runtime")
        except metadata.PackageNotFoundError:
            return None
        return f"tflite-runtime {version}" if version.split(".")[:2] == list(map(str, self._order[:2])) else None

    def _version(self, node: Node) -> int:
        key = (node.kind, key_of(node).version)
        if key not in _EARLIER_VERSIONS or self._has(*key):
            return key[1]
        grouped = node.kind == _GROUPED[0] and (node.inputs[0].shape or (None,))[-1] != node.inputs[1].dims[-1]
        return _GROUPED[1] if grouped else _EARLIER_VERSIONS[key]

    def _has(self, name: str, version: int) -> bool:
        first = first_releases().get((name, version))
        return first is not None and release_order(first) <= self._order
