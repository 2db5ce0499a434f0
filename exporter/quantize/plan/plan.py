"""Decides which nodes run on integers, and which tensors must have the same scale."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from tflite_exporter.base.quantization import Range, Settings
from tflite_exporter.base.selection import plain_name
from tflite_exporter.operators.composites.lstm import LSTM, OUTPUT_STATE, first_state, starts_state
from tflite_exporter.operators.core.builtin import builtin_named, traits
from tflite_exporter.passes.matching import has_activation
from tflite_exporter.quantize import kernels
from tflite_exporter.quantize.affine import covering, span_of
from tflite_exporter.quantize.calibration.statistics import Spread
from tflite_exporter.quantize.plan.control_flow import Slot, ending_loops, slots_of
from tflite_exporter.quantize.plan.front_end import front_end
from tflite_exporter.quantize.plan.variances import lost_variances
from tflite_exporter.quantize.report import FloatOperator
from tflite_exporter.schema.errors import ConverterError, suggestion
from tflite_exporter.schema.ir.dtypes import FLOAT32, DType
from tflite_exporter.schema.ir.graph import Node, Quantization, Value
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.schema.tflite.detection import is_detection

_MAX_LISTED = 8
_MAX_COARSENING = 4


class Group:
    """Tensors with one scale and zero point."""

    def __init__(self, value: Value, pinned: Quantization | None) -> None:
        self.members = [value]
        # What a kernel, training or the user prescribes.
        self.pinned = pinned
        # Ranges that it must hold whatever calibration saw.
        self.covers: list[Range] = []


class Plan:
    def __init__(
        self,
        model: Model,
        settings: Settings,
        dtype: DType,
        spreads: Mapping[Value, Spread],
        only: Iterable[Node] | None = None,
    ) -> None:
        """`only` has nodes that are known to run on `dtype`. The plan then ignores all others."""
        self.model = model
        self.dtype = dtype
        self._settings = settings
        self._spreads = spreads
        self._given = _given_ranges(model, settings, dtype)
        self._sizes = _size_arithmetic(model)
        self._detections = _after_detection(model)
        self._ending_loops = set() if settings.integer_only else ending_loops(model)
        self._reasons: dict[Node, str | None] = dict.fromkeys(only or ())
        if only is None:
            self._find_obstacles()
        self._slots = [slot for slot in slots_of(model) if slot.sinks[0].dtype is FLOAT32]
        # Inputs of subgraphs, and results of loops and branches, that are integers.
        self.carried: set[Value] = set()
        while True:
            self.nodes = dict.fromkeys(node for node, reason in self._reasons.items() if reason is None)
            self.groups: dict[Value, Group] = {}
            self._form_groups()
            if not self._drop_unranged():
                break
        self._check()

    def float_operators(self) -> list[FloatOperator]:
        return [FloatOperator(node.name, node.kind, reason) for node, reason in self._reasons.items() if reason]

    def is_integer_output(self, value: Value) -> bool:
        """Whether an output of the model takes the user's integer type."""
        wanted = self._settings.output_type != "float32"
        return wanted and value.dtype is FLOAT32 and value.producer not in self._detections

    def group(self, value: Value) -> Group:
        if value not in self.groups:
            self.groups[value] = Group(value, self._pin(value))
        return self.groups[value]

    def readers(self, group: Group) -> list[Node]:
        """The nodes that read its tensors other than to move them within it."""
        users = (node for value in group.members for node, _ in value.uses if node.kind != "SHAPE")
        return [node for node in users if not self._stays_in(node, group)]

    def is_read(self, value: Value) -> bool:
        """If not, elements are only picked from it, and its range need hold only those that are picked."""
        users = (node for node, _ in value.uses if node.kind != "SHAPE")
        return not all(self._stays_in(node, self.groups[value]) and traits(node).selects for node in users)

    def _stays_in(self, node: Node, group: Group) -> bool:
        return node in self.nodes and kernels.shares_scale(node) and self.groups.get(node.output) is group

    def has_range(self, group: Group) -> bool:
        if group.pinned:
            return True
        spreads = [self._spreads[value] for value in group.members if value in self._spreads]
        if spreads:
            return all(np.isfinite(spread.lows).all() and np.isfinite(spread.highs).all() for spread in spreads)
        return all(self.assumed_range(value) for value in self.roots(group))

    def roots(self, group: Group) -> list[Value]:
        """The tensors whose values the others only pass on."""
        passed = (value for value in group.members if value not in self.carried)
        return [value for value in passed if not (value.producer and self._stays_in(value.producer, group))]

    def assumed_range(self, value: Value) -> Range | None:
        """For a tensor that calibration never saw."""
        node = value.producer
        fused = builtin_named(node.attrs["fused_activation_function"]) if node and has_activation(node) else None
        bounds = (fused or traits(node)).clamp
        return bounds if bounds and np.isfinite(bounds).all() else self._settings.default_range

    def _find_obstacles(self) -> None:
        audio = set() if self._settings.integer_only else front_end(self.model)
        self._reasons = {x: self._obstacle(x, x in audio) for x in self.model.nodes() if _computes_in_float(x)}
        if not self._settings.integer_only:
            self._keep_formulas_whole()
            variances = lost_variances(self.model, self.dtype, self._spreads)
            self._keep_float(variances, "it is part of a variance that integers would round to 0")
            self._keep_float(self._ending_loops, "it decides when a loop ends")

    def _keep_float(self, nodes: set[Node], reason: str) -> None:
        self._reasons.update({node: self._reasons[node] or reason for node in nodes & self._reasons.keys()})

    def _obstacle(self, node: Node, is_front_end: bool) -> str | None:
        if self._is_kept(node):
            return kernels.KEPT
        if node in self._sizes:
            return "it computes with the sizes of tensors"
        if node in self._detections and not is_detection(node):
            return "it computes with detections"
        if is_front_end:
            return "it is part of an audio front end"
        if kernels.compares(node) and not self._settings.integer_only:
            return "its integer kernel is inexact"
        return missing_kernel(node, self.dtype, self._settings)

    def _is_kept(self, node: Node) -> bool:
        return kernels.is_kept_float(node, self._settings.keep_float)

    def _pin(self, value: Value) -> Quantization | None:
        node = value.producer
        if node is None:
            return self._given.get(value)
        if node.kind == "DEQUANTIZE" and node.inputs[0].dtype is self.dtype:
            return node.inputs[0].quantization
        return kernels.fixed_output(node, self.dtype) if node in self.nodes else None

    def _form_groups(self) -> None:
        for node in self.nodes:
            for value in _activations(node):
                self.group(value)
            if kernels.shares_scale(node):
                sources, bounds = kernels.data_inputs(node), node.kind in ("MAXIMUM", "MINIMUM")
                self._join(sources, kernels.data_outputs(node), bounds, self._too_fine(sources))
            elif node.op == LSTM and (start := first_state(node, OUTPUT_STATE)):
                self.group(node.output).covers += self._seen_range(start)
        self._slots = [slot for slot in self._slots if self._is_carried(slot)]
        self.carried = {value for slot in self._slots for value in slot.sinks}
        for slot in self._slots:
            self._join(slot.sources, slot.sinks, False, {})
        for value in self._integer_ends():
            self.group(value)
        for group in dict.fromkeys(self.groups.values()):
            group.pinned = group.pinned or self._learnt_later(group)

    def _seen_range(self, value: Value) -> list[Range]:
        if value.constant is not None:
            return [(float(value.array.min()), float(value.array.max()))]
        spread = self._spreads.get(value)
        return [] if spread is None else [(float(spread.lows.min()), float(spread.highs.max()))]

    def _too_fine(self, sources: Sequence[Value]) -> dict[Value, Range]:
        """A tensor that is also read elsewhere is rescaled, rather than given a much coarser scale."""
        seen = {value: self._spreads[value] for value in sources if value in self._spreads}
        spans = {value: (float(spread.lows.min()), float(spread.highs.max())) for value, spread in seen.items()}
        least = max((max(-low, high) for low, high in spans.values()), default=0) / _MAX_COARSENING
        return {value: span for value, span in spans.items() if len(value.uses) > 1 and max(-span[0], span[1]) < least}

    def _keep_formulas_whole(self) -> None:
        """Where part of one source operator's formula stays float, integers around it would only add error."""
        pending = [node for node, reason in self._reasons.items() if reason and kernels.is_elementwise(node)]
        pending = [node for node in pending if not self._is_kept(node) and node not in self._sizes]
        for node in pending:
            users = (user for value in node.outputs for user, _ in value.uses)
            for other in (*(value.producer for value in node.inputs), *users):
                integer = other is not None and self._reasons.get(other, "absent") is None
                if other and integer and other.name == node.name and kernels.is_elementwise(other):
                    self._reasons[other] = "it is part of a formula that stays float"
                    pending.append(other)

    def _is_carried(self, slot: Slot) -> bool:
        users = [node for value in slot.sinks for node, _ in value.uses]
        if not self._ending_loops.isdisjoint(users):
            return False
        return any(node in self.nodes for node in (*users, *(value.producer for value in slot.sources)))

    def _join(
        self, sources: Sequence[Value], sinks: Sequence[Value], bounds: bool, apart: Mapping[Value, Range]
    ) -> None:
        """A pinned source stays apart, and is rescaled, unless its scale suits all the others."""
        groups = [self.group(value) for value in sources if value.constant is None and value not in apart]
        constants = [value.array for value in sources if value.constant is not None]
        # A huge constant stands for infinity, and saturates. One that `bounds` a tensor may lie far outside it.
        spans = [(float(x.min(initial=0)), float(x.max(initial=0))) for x in (c[np.abs(c) < 1e8] for c in constants)]
        pins = {group.pinned for group in groups}
        pin = next(iter(pins)) if len(pins) == 1 else None
        suits = pin is not None and all(_holds(pin, self.dtype, span) for span in (*spans, *apart.values()))
        joined = self.group(sinks[0])
        joined.covers += [] if bounds and groups else spans
        for group in (*groups, *map(self.group, sinks)):
            if group.pinned and not suits:
                joined.covers.append(span_of(group.pinned, self.dtype))
            else:
                joined = self._merge(joined, self.groups[group.members[0]])

    def _merge(self, first: Group, second: Group) -> Group:
        large, small = (first, second) if len(first.members) >= len(second.members) else (second, first)
        if small is not large:
            large.members += small.members
            large.covers += small.covers
            large.pinned = large.pinned or small.pinned
            self.groups.update(dict.fromkeys(small.members, large))
        return large

    def _learnt_later(self, group: Group) -> Quantization | None:
        """The range that training gave to the group's tensors on their way to the next layer."""
        readers = self.readers(group)
        wishes = [n.output.quantization for n in readers if n.kind == "QUANTIZE" and n.output.dtype is self.dtype]
        seen = any(value in self._spreads for value in group.members)
        if not wishes or (seen and len(wishes) < len(readers)):
            return None
        if len(set(wishes)) == 1:
            return wishes[0]
        lows, highs = zip(*(span_of(wish, self.dtype) for wish in wishes if wish), strict=True)
        return covering((min(lows), max(highs)), self.dtype)

    def _drop_unranged(self) -> bool:
        unranged = {group for group in dict.fromkeys(self.groups.values()) if not self.has_range(group)}
        nodes = [node for node in self.nodes if any(self.groups[value] in unranged for value in _activations(node))]
        for node in nodes:
            seen = all(value in self._spreads for value in _activations(node))
            self._reasons[node] = "its values are not finite" if seen else "no range is known for it"
        slots = [slot for slot in self._slots if self.groups[slot.sinks[0]] not in unranged]
        dropped, self._slots = bool(nodes) or len(slots) < len(self._slots), slots
        return dropped

    def _integer_ends(self) -> Iterator[Value]:
        for signature in self.model.signatures:
            inputs = signature.graph.inputs if self._settings.input_type != "float32" else ()
            outputs = filter(self.is_integer_output, signature.graph.outputs)
            yield from (value for value in (*inputs, *outputs) if value.dtype is FLOAT32 and value.constant is None)

    def _check(self) -> None:
        left = [node for node, reason in self._reasons.items() if reason and not self._is_kept(node)]
        if "float32" in (self._settings.input_type, self._settings.output_type):
            # A model with float ends converts to and from float anyway.
            left = [node for node in left if node.kind != "CAST" and node not in self._sizes]
        if left and self._settings.integer_only:
            lines = "".join(f"\n  {node}: {self._reasons[node]}" for node in left[:_MAX_LISTED])
            more = f"\n  and {len(left) - _MAX_LISTED} more" if len(left) > _MAX_LISTED else ""
            raise ConverterError(
                f"integer-only operators were asked for, but {len(left)} must stay float. Allow that: leave out "
                f"--integer-only, or add OpsSet.TFLITE_BUILTINS to supported_ops.{lines}{more}"
            )
        for value in self._integer_ends():
            if not self.has_range(self.groups[value]):
                raise ConverterError(
                    f"{value.name!r} cannot be an integer input or output, because no finite range is known for it; "
                    "give calibration data that reaches it, or keep --io-type float32"
                )


def missing_kernel(node: Node, dtype: DType, settings: Settings) -> str | None:
    """Why the runtime or the device cannot run this node on `dtype`, if it cannot."""
    return kernels.obstacle(node, dtype) or (settings.lacks_kernel(node, dtype) if settings.lacks_kernel else None)


def _computes_in_float(node: Node) -> bool:
    """Converting, storing and handing on to a subgraph do not count."""
    passes_on = traits(node).subgraphs or node.kind in ("QUANTIZE", "DEQUANTIZE", "READ_VARIABLE", "ASSIGN_VARIABLE")
    return (
        not passes_on
        and not starts_state(node)
        and any(value.dtype.is_float for value in (*node.inputs, *node.outputs))
    )


def _size_arithmetic(model: Model) -> set[Node]:
    """The nodes that compute with sizes. They stay float, to be exact for sizes that calibration never saw."""
    found: set[Node] = set()
    for node in model.nodes():
        makers = [value.producer for value in kernels.data_inputs(node) if value.constant is None]
        if makers and all(maker in found or (maker and maker.kind == "SHAPE") for maker in makers):
            found.add(node)
    return found


def _after_detection(model: Model) -> set[Node]:
    """Detection operators and what follows them, up to the next layer. Class numbers and counts must stay exact."""
    found: set[Node] = set()
    for node in model.nodes():
        if is_detection(node) or (not traits(node).weights and any(x.producer in found for x in node.inputs)):
            found.add(node)
    return found


def _activations(node: Node) -> list[Value]:
    return [value for value in (*kernels.data_inputs(node), *kernels.data_outputs(node)) if value.constant is None]


def _holds(quantization: Quantization, dtype: DType, span: Range) -> bool:
    (low, high), step = span_of(quantization, dtype), quantization.scales[0]
    return low - 1.01 * step <= span[0] and span[1] <= high + 1.01 * step


def _given_ranges(model: Model, settings: Settings, dtype: DType) -> dict[Value, Quantization]:
    inputs = [(plain_name(name), value) for name, value in model.inputs()]
    ranges = {plain_name(name): span for name, span in settings.input_ranges.items()}
    for name in ranges:
        if name not in dict(inputs):
            raise ConverterError(
                f"a range is given for {name!r}, which is not an input.{suggestion(name, dict(inputs))}"
            )
    return {value: covering(ranges[name], dtype) for name, value in inputs if name in ranges}
