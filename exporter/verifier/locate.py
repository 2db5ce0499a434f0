"""Finds where a wrong model first departs from its source."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from tflite_exporter.readers.tflite.description import SignatureInfo
from tflite_exporter.runtime.isolation import Isolated
from tflite_exporter.runtime.runner import Runner
from tflite_exporter.schema.ir.graph import Node
from tflite_exporter.verifier import compare
from tflite_exporter.verifier.references import GraphReference, Invocation


def locate(reference: GraphReference, call: Invocation, path: str, entries: Mapping[str, SignatureInfo]) -> str:
    """A sentence that names the first source node whose tensor in the file has other content."""
    seen: list[tuple[Node, str, Any]] = []

    def record(node: Node, results: list[Any]) -> list[Any]:
        seen.extend((node, value.name, result) for value, result in zip(node.outputs, results, strict=True))
        return results

    reference.evaluate(call, record)
    # A name that occurs twice, as in a loop or in a function that is called twice, identifies nothing.
    unique = {name for name, count in Counter(name for _, name, _ in seen).items() if count == 1}
    entry = entries[call.signature.key]
    with Isolated(Runner, path, False, True) as runner:
        for earlier in reference.history:
            runner.call(Runner.run, entries[earlier.signature.key], earlier.inputs)
        outputs = runner.call(Runner.run, entry, call.inputs)
        tensors = runner.call(Runner.tensors, entry.subgraph, unique)
    tensors.update((value.name, got) for value, got in zip(call.signature.graph.outputs, outputs, strict=True))
    for node, name, wanted in seen:
        numeric = isinstance(wanted, np.ndarray) and not wanted.dtype.hasobject
        if (
            numeric
            and name in unique
            and name in tensors
            and compare.difference(tensors[name], wanted, reference.tolerance)
        ):
            return f"The first that differs is {node}"
    return "Without the XNNPACK delegate, no tensor that has a source node's name differs"
