"""If and Case."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.builtin import Builtin, declare
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.operators.core.registry import decomposition, kernel, lowering
from tflite_exporter.operators.tf.control.boundary import Operand, Subgraph, arguments_of, either_shape, truth
from tflite_exporter.operators.tf.control.dense_list import DenseList, as_list, common_form, widened
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dtypes import HANDLE_TYPES, Array, DType
from tflite_exporter.schema.ir.graph import Graph, Value

Function: TypeAlias = Callable[..., list[Any]]
Branch: TypeAlias = Callable[[Builder, Sequence[Value]], list[Value]]

UNFED_PLACEHOLDER = "the outputs need this placeholder; add it to --inputs, or give it a value with --set"

declare(Builtin("IF", "IfOptions", stateful=True, subgraphs=("then_subgraph_index", "else_subgraph_index")))


@kernel("ToBool")
def holds(condition: Array) -> bool:
    return bool(condition.size if np.ndim(condition) else condition.item())


decomposition("ToBool")(truth)


@kernel("If", "StatelessIf")
def _if(condition: Array, *inputs: Any, then_branch: Function, else_branch: Function) -> list[Any]:
    return (then_branch if holds(condition) else else_branch)(*inputs)


@decomposition("If", "StatelessIf")
def _specialise_if(b: Builder, condition: Value, *inputs: Value, then_branch: Graph, else_branch: Graph) -> list[Value]:
    _check_branches([then_branch, else_branch])
    return _build_if(b, truth(b, condition), inputs, partial(_call, then_branch), partial(_call, else_branch))


@lowering("If")
def _lower_if(b: Lowerer, condition: Value, *inputs: Value, then_branch: Graph, else_branch: Graph) -> list[Value]:
    return b.builtin_outputs("IF", condition, *inputs, then_subgraph_index=then_branch, else_subgraph_index=else_branch)


@kernel("Case", "StatelessCase")
def _case(index: Array, *inputs: Any, branches: Sequence[Function]) -> list[Any]:
    return branches[index.item() if 0 <= index.item() < len(branches) else -1](*inputs)


@decomposition("Case", "StatelessCase")
def _case_as_ifs(b: Builder, index: Value, *inputs: Value, branches: Sequence[Graph]) -> list[Value]:
    _check_branches(branches)
    last = len(branches) - 1
    return _binary_search(branches, 0, last, b, [b.tf.SelectV2(b.tf.Less(index, 0), last, index), *inputs])


def _binary_search(
    branches: Sequence[Graph], first: int, last: int, b: Builder, operands: Sequence[Value]
) -> list[Value]:
    """Pick among branches `first` to `last` by halving, which keeps the nesting shallow. `operands[0]` is the index."""
    if first == last:
        return b.inline(branches[first], operands[1:])
    middle = (first + last + 1) // 2
    lower, upper = partial(_binary_search, branches, first, middle - 1), partial(_binary_search, branches, middle, last)
    return _build_if(b, b.tf.Less(operands[0], middle), operands, lower, upper)


@kernel("OptionalFromValue", "OptionalNone")
def _optional(*components: Any) -> list[Any]:
    """TensorFlow's branches return optionals only for the use of gradients."""
    return [components]


@lowering("Placeholder", "PlaceholderV2")
def _missing_input(b: Lowerer) -> Value:
    """A reader keeps an unfed placeholder in case it is only in a branch that folds away. This one was not."""
    raise InvalidNode(UNFED_PLACEHOLDER)


@kernel("FakeParam")
def _unread_array(*, dtype: DType) -> Array:
    return np.zeros((), dtype.numpy)


@decomposition("FakeParam")
def _unread_result(b: Builder, *, dtype: DType) -> Value:
    """FakeParam fills the place of a result that only the other branch has."""
    if dtype in HANDLE_TYPES:
        raise Unsupported(f"no tensor can stand for a {dtype}")
    return b.constant(np.zeros((), dtype.numpy), dtype)


def _call(graph: Graph, b: Builder, inputs: Sequence[Value]) -> list[Value]:
    return b.inline(graph, inputs)


def _check_branches(branches: Sequence[Graph]) -> None:
    if len({len(branch.outputs) for branch in branches}) != 1:
        raise InvalidNode("it needs branches that all give the same number of results")


def _build_if(b: Builder, condition: Value, inputs: Sequence[Value], then: Branch, otherwise: Branch) -> list[Value]:
    """Build an If. Results that are the same input or constant in both branches bypass it."""
    if condition.constant is not None:
        return (then if condition.item() else otherwise)(b, inputs)
    operands = [Operand(value, fixed=True) for value in inputs]
    yes, no = Subgraph(b, f"{b.scope}/then", operands), Subgraph(b, f"{b.scope}/else", operands)
    results = [
        _Result(yes.b, first, no.b, second)
        for first, second in zip(then(yes.b, yes.operands), otherwise(no.b, no.operands), strict=True)
    ]
    arguments = arguments_of(operands)
    outer = {(yes.inner[argument], no.inner[argument]): argument.outer for argument in arguments}
    pairs = list(dict.fromkeys(pair for result in results for pair in result.pairs))
    outer.update({(x, y): b.constant(x.constant) for x, y in pairs if x.constant is not None and _same_content(x, y)})
    pairs = [pair for pair in pairs if pair not in outer]
    yes.graph.outputs, no.graph.outputs = [x for x, _ in pairs], [y for _, y in pairs]
    outputs = [Value(x.dtype, either_shape(x.shape, y.shape)) for x, y in pairs]
    attrs = {"then_branch": yes.graph, "else_branch": no.graph}
    built = b.finish("If", [condition, *(argument.outer for argument in arguments)], outputs, attrs)
    outer.update(zip(pairs, built, strict=True))
    return [result.assemble(b, [outer[pair] for pair in result.pairs]) for result in results]


def _same_content(x: Value, y: Value) -> bool:
    if x.constant is None or y.constant is None or x.shape != y.shape:
        return False
    return x.constant is y.constant or (not x.dtype.numpy.hasobject and x.array.tobytes() == y.array.tobytes())


class _Result:
    """One result of a conditional, as the pairs of tensors that the two branches give for it."""

    def __init__(self, yes: Builder, first: Value, no: Builder, second: Value) -> None:
        if first.dtype is not second.dtype:
            raise InvalidNode(f"one branch gives {first.dtype} where the other gives {second.dtype}")
        self._dtype = first.dtype
        self._items: DenseList | None = None
        self.pairs = [(first, second)]
        then_list, else_list = as_list(first), as_list(second)
        if then_list is not None and else_list is not None:
            while then_list.form is not else_list.form:
                wider = then_list if then_list.form > else_list.form else else_list
                then_list, else_list = (
                    widened(b, items, wider.form, wider.data.dims[1:])
                    for b, items in ((yes, then_list), (no, else_list))
                )
            if then_list.dtype is not else_list.dtype:
                raise InvalidNode(
                    f"one branch gives a list of {then_list.dtype}, and the other one of {else_list.dtype}"
                )
            self._items = common_form(then_list, else_list)
            self.pairs = list(zip(then_list.parts, else_list.parts, strict=True))

    def assemble(self, b: Builder, parts: list[Value]) -> Value:
        return self._items._replace(parts=tuple(parts)).marker(b, self._dtype) if self._items else parts[0]
