"""Evaluates the source on seeded inputs while the passes run, since the reference does not depend on them."""

from __future__ import annotations

from functools import cached_property, partial
from typing import TypeAlias

from tflite_exporter.graph.evaluate import Unknown
from tflite_exporter.runtime.background import Background, has_large_weights
from tflite_exporter.schema.ir.model import Model
from tflite_exporter.verifier.choose import Chooser, Seeded
from tflite_exporter.verifier.references import GraphReference

# By the signature's key, and by whether it is the second run.
_Found: TypeAlias = dict[tuple[str, bool], Seeded | Unknown]


class HeadStart(Background[_Found]):
    def __init__(self, source: Model) -> None:
        super().__init__(partial(_evaluate, source), has_large_weights(source))

    @cached_property
    def _found(self) -> _Found:
        return self.result() if self.has_started else {}

    def take(self, key: str, second: bool) -> Seeded | None:
        """Waits for the other process. Raises `Unknown` if it has found no inputs."""
        found = self._found.pop((key, second), None)
        if isinstance(found, Unknown):
            raise found
        return found


def _evaluate(source: Model) -> _Found:
    """A model with state is left out, because each of its runs depends on which earlier ones the file has passed."""
    reference = GraphReference(source)
    found: _Found = {}
    for signature in () if reference.stateful else source.signatures:
        chooser = Chooser(reference, signature)
        for second in (False, True)[: 1 + chooser.has_second_inputs]:
            try:
                found[signature.key, second] = chooser.find_seeded(second)
            except Unknown as reason:
                found[signature.key, second] = reason
                break
    return found
