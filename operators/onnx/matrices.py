"""Matrix products."""

from __future__ import annotations

from collections import Counter
from typing import Any

from tflite_exporter.operators.onnx.activations import activate
from tflite_exporter.operators.onnx.indices import as_indices
from tflite_exporter.operators.onnx.table import MICROSOFT, operator
from tflite_exporter.operators.onnx.tensor import Tensor, add_bias, scaled, tf
from tflite_exporter.schema.errors import InvalidNode

operator("Det")(lambda x: tf.MatrixDeterminant(x))


@operator("MatMul")
def matmul(x: Tensor, y: Tensor) -> Tensor:
    if y.known.shape is not None and y.rank == 1:
        return matmul(x, y.unsqueeze(1)).squeeze(-1)
    if x.known.shape is not None and x.rank == 1:
        return (x.unsqueeze(0) @ y).squeeze(-2)
    return x @ y


@operator("Gemm")
def gemm(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    opset: int = 1,
) -> Tensor:
    if opset < 29 or x.known.shape is None or x.rank == 2:
        product = tf.MatMul(x, y, transpose_a=bool(transA), transpose_b=bool(transB))
    else:
        product = _fused_matmul(x, y, transA=transA, transB=transB)
    product = scaled(product, alpha)
    return product + scaled(bias, beta) if bias and beta else product


@operator("FusedGemm", MICROSOFT, forwards_to=gemm)
def _fused_gemm(
    x: Tensor,
    y: Tensor,
    bias: Tensor | None,
    *,
    activation: str = "",
    activation_alpha: float | None = None,
    activation_beta: float | None = None,
    activation_gamma: float | None = None,
    **attrs: Any,
) -> Tensor:
    second = activation_gamma if activation_beta is None else activation_beta
    return activate(gemm(x, y, bias, **attrs), activation, [activation_alpha, second])


@operator("FusedMatMul TransposeMatMul", MICROSOFT)
def _fused_matmul(
    x: Tensor,
    y: Tensor,
    *,
    alpha: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    transBatchA: int = 0,
    transBatchB: int = 0,
) -> Tensor:
    def arranged(operand: Tensor, batch_inside: int, flipped: int) -> Tensor:
        operand = operand.move_axis(0, -2) if batch_inside else operand
        return operand.move_axis(-1, -2) if flipped and operand.rank > 1 else operand

    return scaled(matmul(arranged(x, transBatchA, transA), arranged(y, transBatchB, transB)), alpha)


@operator("GroupedMatMul")
def _grouped_matmul(x: Tensor, weights: Tensor, groups: Tensor, bias: Tensor | None, *, transB: int = 0) -> Tensor:
    chosen = as_indices(groups)
    products = tf.BatchMatMulV2(x[:, None, None], weights.take(chosen), adj_y=bool(transB))
    return add_bias(products.squeeze(2), bias and bias.take(chosen))


@operator("Einsum")
def _einsum(first: Tensor, *others: Tensor, equation: str) -> Tensor:
    """TensorFlow's needs an explicit output, takes two operands at most, and broadcasts only an ellipsis."""
    left, arrow, output = equation.replace(" ", "").partition("->")
    if not arrow:
        once = sorted(label for label, count in Counter(left).items() if count == 1 and label.isalpha())
        output = "..." * ("..." in left) + "".join(once)
    terms = left.split(",")
    if len(terms) != 1 + len(others):
        raise InvalidNode(f"{equation!r} must have a term for each of its {1 + len(others)} inputs")
    (result, term), *rest = _without_broadcast_labels([first, *others], terms)
    while len(rest) > 1:
        (operand, other), *rest = rest
        later = output + "".join(labels for _, labels in rest)
        shared = "".join(label for label in dict.fromkeys(term + other) if label.isalpha() and label in later)
        shared = "..." * ("..." in term + other) + shared
        result, term = tf.Einsum(result, operand, equation=f"{term},{other}->{shared}"), shared
    left = ",".join([term, *(labels for _, labels in rest)])
    return tf.Einsum(result, *(operand for operand, _ in rest), equation=f"{left}->{output}")


def _without_broadcast_labels(operands: list[Tensor], terms: list[str]) -> list[tuple[Tensor, str]]:
    """Drop each axis of size 1 whose label has another size elsewhere."""

    def axes(term: str) -> list[tuple[int, str]]:
        head, _, tail = term.partition("...")
        return [*enumerate(head), *enumerate(tail, -len(tail))]

    pairs = list(zip(operands, terms, strict=True))
    wide = {label for x, term in pairs for axis, label in axes(term) if x.shape[axis] != 1}
    for index, (x, term) in enumerate(pairs):
        dropped = {axis: label for axis, label in axes(term) if x.shape[axis] == 1 and label in wide}
        if dropped:
            kept = "".join(label for label in term if label not in dropped.values())
            pairs[index] = tf.Squeeze(x, squeeze_dims=list(dropped)), kept
    return pairs
