"""Write docs/operators.md from the registry. A test keeps the page current."""

import itertools
import textwrap
from pathlib import Path

from tflite_exporter.operators.core import registry
from tflite_exporter.operators.core.builtin import all_builtins
from tflite_exporter.operators.onnx import table
from tflite_exporter.schema.tflite.releases import first_releases

PAGE = Path(__file__).parent.parent / "docs/operators.md"
INTRODUCTION = """# Operators

`python scripts/write_operators_page.py` generates this page from the registry.

The operators below convert to TFLite builtins. Where the runtime cannot express some type, rank or attribute,
`tflite-exporter inspect MODEL` gives the reason. Any other operator needs `--allow-flex-ops`, `--allow-custom-ops`
or [a lowering of your own](python.md#your-own-operators).

A † marks an operator without a NumPy kernel: what depends on it is reported as not checked. A ‡ marks one without a
lowering: it converts only where its result is known at conversion time.
"""
TITLES = {
    "nn": "Layers and activations",
    "math": "Arithmetic, reductions, linear algebra and random numbers",
    "array": "Shapes, slicing, gathering and joining",
    "image": "Pictures and boxes",
    "signal": "Audio and Fourier transforms",
    "control": "Calls, conditionals, loops and lists",
    "state": "Variables, tables and optimizers",
    "text": "Strings",
}
# These, and their gradients, are registered by helpers of the arithmetic.
ACTIVATIONS = ("Elu", "LeakyRelu", "Relu", "Relu6", "Sigmoid", "Softplus", "Softsign", "Tanh")
BUILTINS = """## Builtins

The converter writes these builtins. Data of another type is widened to one of the listed types where that is exact.

| builtin | types | highest rank | quantized | since runtime |
| --- | --- | --- | --- | --- |"""


def families():
    """The marked names of TensorFlow's operators, by the package that implements them."""
    found = {}
    for operator in registry.all_operators():
        converts = operator.lowering or operator.decomposition
        part = converts or operator.kernel or operator.shape_rule
        if (
            part
            and not operator.name.startswith("Placeholder")
            and operator.op.startswith("tf.")
            and registry.tensorflow_signature(operator.name)
            and ".operators.tf." in part.function.__module__
        ):
            marks = "†" * (not operator.kernel and not operator.name.endswith("PartitionedCall")) + "‡" * (not converts)
            package = (
                "nn" if operator.name.removesuffix("Grad") in ACTIVATIONS else part.function.__module__.split(".")[3]
            )
            found.setdefault(package, []).append(operator.name + marks)
    return found


def onnx_section():
    parts = ["## ONNX operators\n\n[The ONNX page](onnx.md#what-does-not-convert) lists the exceptions.\n"]
    for domain, operators in itertools.groupby(table.all_operators(), lambda operator: operator.domain):
        names = ", ".join(operator.name for operator in operators)
        parts.append(f"### {domain or 'ai.onnx'}\n\n{textwrap.fill(names, 120)}\n")
    return parts


def builtin_row(builtin):
    releases = [release for (name, _), release in first_releases().items() if name == builtin.name]
    types, quantized = (", ".join(map(str, dtypes)) for dtypes in (builtin.types, builtin.quantized))
    return f"| {builtin.name} | {types or 'any'} | {builtin.max_rank or ''} | {quantized} | {releases[0]} |"


def page():
    parts = [INTRODUCTION]
    for package, names in sorted(families().items(), key=lambda item: list(TITLES).index(item[0])):
        parts.append(f"### {TITLES[package]}\n\n{textwrap.fill(', '.join(sorted(names)), 120)}\n")
    parts.insert(1, "## TensorFlow operators\n")
    return "\n".join([*parts, *onnx_section(), BUILTINS, *map(builtin_row, all_builtins())]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
