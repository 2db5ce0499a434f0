"""Runs converted conformance cases in the installed tflite-runtime, as an app would.

Each file must give the case's outputs in every run, or state a later minimum runtime. KEPT is the folder that the
conformance runner filled with --keep.
"""

import argparse
import json
import sys
from collections import Counter
from importlib import metadata
from pathlib import Path

import numpy as np
from tflite_runtime.interpreter import Interpreter

from tflite_exporter.readers.tflite.description import describe_file
from tflite_exporter.runtime.isolation import InterpreterError, Isolated
from tflite_exporter.schema.tflite.releases import release_order


class App:
    """One interpreter with its default delegate, which is resized whenever an input's shape changes."""

    def __init__(self, path):
        self._interpreter = Interpreter(model_path=str(path))

    def run(self, feeds, outputs):
        interpreter = self._interpreter
        shapes = {detail["index"]: tuple(detail["shape"]) for detail in interpreter.get_input_details()}
        for tensor, array in feeds:
            if shapes[tensor] != array.shape:
                interpreter.resize_tensor_input(tensor, array.shape)
        interpreter.allocate_tensors()
        for tensor, array in feeds:
            if array.size:
                interpreter.set_tensor(tensor, array)
        interpreter.invoke()
        details = {detail["index"]: detail for detail in interpreter.get_output_details()}
        return [
            np.zeros(detail["shape"], detail["dtype"]) if 0 in detail["shape"] else interpreter.get_tensor(tensor)
            for tensor, detail in zip(outputs, map(details.get, outputs), strict=True)
        ]


def tensors(infos, names, by_name):
    indices = {info.name: info.tensor for info in infos}
    return [indices[name] for name in names] if by_name else [info.tensor for info in infos]


def agree(got, expected, tolerance):
    if got.shape != expected.shape:
        return False
    if expected.dtype.kind not in "fc":
        return np.array_equal(got.astype("S") if expected.dtype.kind == "S" else got, expected)
    sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)]).astype(np.float64)
    typical = max(np.median(sizes) if sizes.size else 0, 0.01)
    return np.allclose(got, expected, tolerance, tolerance * typical, equal_nan=True)


def fault(path, signature, folder):
    """What goes wrong, if anything does."""
    case, data = json.loads((folder / "case.json").read_text()), np.load(folder / "data.npz")
    by_name = case["format"] == "saved_model"
    inputs = tensors(signature.inputs, case["inputs"], by_name)
    outputs = tensors(signature.outputs, case["outputs"], by_name)
    with Isolated(App, path) as app:
        for run in sorted({int(key.split("_")[1]) for key in data}):
            try:
                results = app.call(App.run, [(at, data[f"in_{run}_{i}"]) for i, at in enumerate(inputs)], outputs)
            except InterpreterError as error:
                return f"run {run}: {error}"
            for index, got in enumerate(results):
                if not agree(got, data[f"out_{run}_{index}"], case.get("tolerance", 1e-3)):
                    return f"run {run}: output {case['outputs'][index]} differs"
    return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kept", type=Path, metavar="KEPT")
    parser.add_argument("cases", type=Path, nargs="+", help="cases, or folders that hold cases")
    arguments = parser.parse_args()
    installed = release_order(metadata.version("tflite-runtime"))
    counts = Counter()
    for folder in (path.parent for root in arguments.cases for path in sorted(root.rglob("case.json"))):
        path = arguments.kept / f"{folder.parent.name}-{folder.name}.tflite"
        if not path.exists():
            continue
        file = describe_file(str(path))
        if release_order(file.min_runtime or "0") > installed:
            counts["state a later minimum"] += 1
        elif found := fault(path, file.signatures[0], folder):
            print(f"{path.stem}, which states {file.min_runtime or 'no minimum'}: {found[:200]}", flush=True)
            counts["fail"] += 1
        else:
            counts["work"] += 1
    print(", ".join(f"{counts[outcome]} {outcome}" for outcome in ("work", "state a later minimum", "fail")))
    return 1 if counts["fail"] or not counts["work"] else 0


if __name__ == "__main__":
    sys.exit(main())
