"""Gives each layer its weights. An archive stores them by attribute path, and HDF5 as one list per top-level layer."""

from __future__ import annotations

import re
from typing import NamedTuple, TypeAlias

from tflite_exporter.readers.keras.kinds import numbered_paths
from tflite_exporter.readers.keras.layer_tree import Layer, LayerError
from tflite_exporter.readers.keras.storage import KerasFile
from tflite_exporter.schema.ir.constant import Constant

Entries: TypeAlias = list[tuple[str, Constant]]
_STATISTICS = ("count", "mean", "moving_mean", "moving_stddev", "moving_variance", "variance")
_RENORM = "renorm_"
# The state of random generators and of spectral normalization.
_TRAINING_ONLY = ("StateVar", "seed_generator_state", "vector_u")


class _Slot(NamedTuple):
    layer: Layer
    name: str


def assign_weights(root: Layer, file: KerasFile) -> None:
    if file.is_archive:
        _Archive(file).assign(root, "")
        return
    for layer in root.members:
        entries = [entry for entry in file.weights.get(layer.name, []) if _stem(entry[0]) not in _TRAINING_ONLY]
        _assign_from_list(layer, entries, file.release.major >= 3)


def _mismatch(layer: Layer, expected: list[str], found: int) -> LayerError:
    listing = f" ({', '.join(expected)})" if 0 < len(expected) <= 8 else ""
    return LayerError(
        f"{layer}: it needs {len(expected)} weights{listing}, but the file has {found}; "
        "save the model again after it is built, or export a SavedModel"
    )


def _holds_state(layer: Layer) -> bool:
    return any(
        inner.weight_names or inner.kind.weights is None or "Lookup" in inner.class_name for inner in layer.tree()
    )


def _ambiguous(layer: Layer) -> LayerError:
    return LayerError(
        f"{layer}: several layers have this name and some are shared, so the file does not say which weights are its "
        "own; give the layers different names, or export a SavedModel"
    )


def _first_mention(layer: Layer, namesakes: list[Layer]) -> Layer:
    """Find the earlier occurrence of a shared layer, among the earlier layers with the same class and name."""
    alike = [other for other in namesakes if repr(other.options) == repr(layer.options)] or namesakes
    if len(alike) > 1:
        raise _ambiguous(layer)
    return alike[0]


class _Archive:
    """An archive stores a layer under the path of attributes that leads to it, and only where it is first met."""

    def __init__(self, file: KerasFile) -> None:
        self._weights = file.weights
        self._vocabularies = file.vocabularies
        self._keras3 = file.release.major >= 3
        self._met: dict[tuple[str, str], list[Layer]] = {}
        self._entries: dict[str, list[str]] = {}
        for path in file.weights:
            self._entries.setdefault(re.sub(r"_\d+$", "", path), []).append(path)

    def assign(self, layer: Layer, path: str | None) -> None:
        namesakes = self._met.setdefault((layer.class_name, layer.name), [])
        if path not in self._weights and namesakes and _holds_state(layer):
            first = layer.original = _first_mention(layer, namesakes)
            layer.weights, layer.parts = first.weights, first.parts
            layer.members, layer.network = first.members, first.network
            return
        prefix = "" if path == "" else f"{path}/"
        layer.vocabulary = self._vocabularies.get(path or "")
        self._assign_own(layer, prefix)
        for name, part in layer.parts.items():
            self.assign(part, prefix + name)
        paths = self._member_paths(layer, prefix + "layers")
        for member in layer.members:
            self.assign(member, paths.get(member))
        namesakes.append(layer)

    def _assign_own(self, layer: Layer, prefix: str) -> None:
        if layer.kind.names_weights:
            raise LayerError(f"{layer}: a .keras file does not name its weights; save the model as .h5")
        if layer.kind.weights is None:
            owners = sorted(owner for owner in self._weights if f"{owner}/".startswith(prefix))
            found = [weight for owner in owners for _, weight in self._weights[owner]]
            layer.weights = {str(index): weight for index, weight in enumerate(found)}
            return
        may_store_more = layer.kind.stores_seed or layer.parts
        by_owner: dict[str, list[str]] = {} if may_store_more else {prefix[:-1]: []}
        for name in layer.weight_names:
            by_owner.setdefault((prefix + name).rpartition("/")[0], []).append(name)
        for owner, names in by_owner.items():
            entries = self._weights.get(owner, [])
            if [index for index, _ in entries] != list(map(str, range(len(names)))):
                raise _mismatch(layer, names, len(entries))
            layer.weights.update(zip(names, (weight for _, weight in entries), strict=True))

    def _member_paths(self, model: Layer, container: str) -> dict[Layer, str]:
        """The path of the weights of each member. Keras 3 skips operators, and Keras 2 layers that it stored before."""

        def numbered(members: list[Layer]) -> dict[Layer, str]:
            return dict(zip(members, numbered_paths(container, (item.class_name for item in members)), strict=True))

        if self._keras3 or not model.members:
            return numbered([member for member in model.members if not member.is_operation])
        by_class: dict[str, list[Layer]] = {}
        may_be_shared = set()
        met = {key for key, namesakes in self._met.items() if namesakes}
        for member in model.members:
            by_class.setdefault(member.class_name, []).append(member)
            if (member.class_name, member.name) in met:
                may_be_shared.add(member)
            met.update((inner.class_name, inner.name) for inner in member.tree())
        paths: dict[Layer, str] = {}
        for class_name, members in by_class.items():
            entries = self._entries_of_class(container, class_name)
            # Equal names alone do not show that a layer is shared, but a class with fewer entries than layers does.
            missing = len(members) - len(entries)
            shared = [member for member in members if member in may_be_shared] if missing > 0 else []
            if len(shared) > missing > 0 and any(map(_holds_state, shared)):
                marked = [member for member in shared if member.is_marked_shared]
                if len(marked) != missing:
                    raise _ambiguous(shared[0])
                shared = marked
            stored = [member for member in members if member not in shared]
            paths.update(zip(stored, entries, strict=True) if len(stored) == len(entries) else numbered(stored).items())
        return paths

    def _entries_of_class(self, container: str, class_name: str) -> list[str]:
        """Only their order counts: Keras 2.13 counts a layer with weights twice, which leaves gaps in the numbers."""
        (first,) = numbered_paths(container, [class_name])
        return sorted(self._entries.get(first, ()), key=lambda path: (len(path), path))


def _assign_from_list(layer: Layer, entries: Entries, keras3: bool) -> None:
    """HDF5 has one list for a top-level layer and all inside it: the trainable weights, and then the others."""
    if adapted := next((inner for inner in layer.tree() if inner.options.get("lora_rank")), None):
        raise LayerError(
            f"{adapted}: it has a low-rank adaptation, which Keras merges into the kernel only in a .keras file; "
            "save the model with model.save('model.keras')"
        )
    for wrapper in (inner for inner in layer.tree() if inner.kind.names_weights):
        own = [entry for entry in entries if entry[0].split("/")[-2:-1] == [wrapper.name]]
        # A wrapper that built its layer has that layer's weights under its name too.
        inner_names = {_stem(name) for inner in wrapper.tree() for name in inner.weight_names}
        own = [entry for entry in own if _stem(entry[0]) not in inner_names]
        wrapper.weights = {name.rpartition("/")[2].partition(":")[0]: weight for name, weight in own}
        entries = [entry for entry in entries if entry not in own]
    owners = [inner for inner in layer.tree() if inner.kind.weights is None or inner.weight_names]
    for custom in [owner for owner in owners if owner.kind.weights is None]:
        own = entries if len(owners) == 1 else [entry for entry in entries if custom.name in entry[0].split("/")[:-1]]
        custom.weights = {str(index): weight for index, (_, weight) in enumerate(own)}
        entries = [entry for entry in entries if entry not in own]
    owners = [owner for owner in owners if owner.kind.weights is not None]
    if len(owners) > 1 and _assign_by_names(owners, entries):
        return
    slots = _slots_in_order(layer, keras3)
    if len(slots) != len(entries):
        raise _mismatch(layer, [slot.name for slot in slots], len(entries))
    roles = {_stem(slot.name) for slot in slots}
    for slot, (name, weight) in zip(slots, entries, strict=True):
        if _stem(name) in roles and _stem(name) != _stem(slot.name):
            raise LayerError(f"{slot.layer}: the file has {name!r} in the place of its {slot.name}; save it as .keras")
        slot.layer.weights[slot.name] = weight


def _assign_by_names(owners: list[Layer], entries: Entries) -> bool:
    """Match weights to layers by the names in the file, and return whether all of them matched.

    This is tried before matching by order, which depends on which layers were frozen; not every file records that.
    """
    found: dict[str, Entries] = {owner.name: [] for owner in owners}
    for entry in entries:
        candidates = {step for step in entry[0].split("/")[:-1] if step in found}
        if len(candidates) != 1:
            return False
        found[candidates.pop()].append(entry)
    if any([_stem(name) for name, _ in found[owner.name]] != list(map(_stem, owner.weight_names)) for owner in owners):
        return False
    for owner in owners:
        owner.weights = dict(zip(owner.weight_names, (weight for _, weight in found[owner.name]), strict=True))
    return True


def _slots_in_order(layer: Layer, keras3: bool) -> list[_Slot]:
    trainable, frozen = _split_slots(layer, keras3)
    return trainable + frozen


def _split_slots(layer: Layer, keras3: bool) -> tuple[list[_Slot], list[_Slot]]:
    trainable: list[_Slot] = []
    frozen: list[_Slot] = []
    is_frozen = layer.options.get("trainable") is False
    if is_frozen and keras3:
        return [], [_Slot(inner, name) for inner in layer.tree() for name in inner.weight_names]
    for name in layer.weight_names:
        (frozen if name in _STATISTICS or name.startswith(_RENORM) else trainable).append(_Slot(layer, name))
    for child in (*layer.parts.values(), *layer.members):
        child_trainable, child_frozen = _split_slots(child, keras3)
        trainable += child_trainable
        frozen += child_frozen
    return ([], trainable + frozen) if is_frozen else (trainable, frozen)


def _stem(name: str) -> str:
    """A weight's name without its path, number or `depthwise_` prefix: `dense/kernel_1:0` gives `kernel`.

    Keras 3 calls a depthwise kernel just `kernel`.
    """
    return re.sub(r"(_\d+)?(:\d+)?$", "", name.rpartition("/")[2], count=1).removeprefix("depthwise_")
