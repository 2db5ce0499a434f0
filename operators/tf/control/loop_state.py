"""Finds what holds for a loop's variables in every iteration, and builds the body for that.

The body is built on the assumption that every iteration looks like the first: that shapes stay, that variables which
start equal stay equal, and that lists keep their form. What the body's results disprove is given up, and the body is
built again, until the rest holds by induction.
"""

from __future__ import annotations

from collections.abc import Sequence

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.tf.control.boundary import Argument, Operand, Subgraph, arguments_of
from tflite_exporter.operators.tf.control.dense_list import Form, as_list, common_form, widened
from tflite_exporter.schema.errors import ConverterError, InvalidNode
from tflite_exporter.schema.ir.dims import Dim, Shape
from tflite_exporter.schema.ir.graph import Graph, Value, all_graphs

# Sizes that differ only by broadcasting have settled after this many iterations.
_ITERATIONS_FOLLOWED = 3


def specialise_body(b: Builder, inputs: Sequence[Value], body: Graph) -> tuple[list[Operand], Graph]:
    """The loop's variables, and a body that takes and gives their arguments."""
    loop = _Loop(b, inputs, body)
    step = loop.settle()
    starts = [as_list(value) for value in inputs]
    ends = [operand.items for operand in loop.operands]
    if not any(x and y and x.form < y.form == Form.PADDED for x, y in zip(starts, ends, strict=True)):
        return loop.operands, step
    uniform = _with_uniform_lists(b, inputs, body)
    if uniform is None:
        return loop.operands, step
    loop = _Loop(b, uniform, body)
    step = loop.settle()
    for operand, start in zip(loop.operands, starts, strict=True):
        # The proof covers only the writes inside the loop.
        operand.items = operand.items and start and common_form(operand.items, start)
    return loop.operands, step


def _with_uniform_lists(b: Builder, inputs: Sequence[Value], body: Graph) -> list[Value] | None:
    """The inputs with dense lists whose element shapes are declared, if every write provably has that shape.

    A state whose batch size is an input of its own may broadcast in the first iteration. That hides the fact from
    induction, but not from following the first iterations one by one.
    """
    starts = list(inputs)
    step = Subgraph(b, "", _separate_operands(starts, body))
    for index, result in enumerate(step.b.inline(body, step.operands)):
        before, after = as_list(starts[index]), as_list(result)
        if before and after and after.form is not Form.BLANK:
            starts[index] = widened(b, before, Form.DENSE, after.data.dims[1:]).marker(b, result.dtype)
    operands = _separate_operands(starts, body)
    for _ in range(_ITERATIONS_FOLLOWED):
        step = Subgraph(b, "", operands)
        following = [Operand(result, fixed=False) for result in step.b.inline(body, step.operands)]
        lists = (as_list(x) for graph in all_graphs([step.graph]) for node in graph for x in node.outputs)
        forms = [[operand.items and operand.items.form for operand in side] for side in (operands, following)]
        if forms[0] != forms[1] or any(items and items.form is Form.PADDED for items in lists):
            return None
        pairs = list(zip(arguments_of(operands), arguments_of(following), strict=True))
        if all(argument.shape == later.shape for argument, later in pairs):
            return [_with_declared_elements(b, value) for value in starts]
        for argument, later in pairs:
            argument.shape = later.shape
    return None


def _with_declared_elements(b: Builder, value: Value) -> Value:
    items = as_list(value)
    if items is None or items.form is not Form.DENSE or items.data.shape is None:
        return value
    return items._replace(declared=items.data.dims[1:]).marker(b, value.dtype)


def _operands(inputs: Sequence[Value], body: Graph) -> list[Operand]:
    triples = zip(inputs, body.inputs, body.outputs, strict=True)
    return [Operand(value, fixed=_source(result) is given) for value, given, result in triples]


def _separate_operands(inputs: Sequence[Value], body: Graph) -> list[Operand]:
    operands = _operands(inputs, body)
    for position, argument in enumerate(arguments_of(operands)):
        argument.label = position
    return operands


def _source(value: Value) -> Value:
    """The tensor that `value` is a copy of, as far as the graph's structure shows."""
    while (node := value.producer) is not None:
        position = node.outputs.index(value)
        if node.op in ("tf.While", "tf.StatelessWhile"):
            body = node.attrs["body"]
            if _source(body.outputs[position]) is not body.inputs[position]:
                break
        elif node.op not in ("tf.Identity", "tf.RefIdentity", "tf.IdentityN"):
            break
        value = node.inputs[position]
    return value


class _Loop:
    def __init__(self, b: Builder, inputs: Sequence[Value], body: Graph) -> None:
        self._b = b
        self._body = body
        self._inputs = inputs
        # Why nodes could not be converted while their lists were still dense, which says more than later reasons.
        self._reasons: dict[str, str] = {}
        self.operands = _operands(inputs, body)

    def settle(self) -> Graph:
        """The body, once it keeps every assumption that is left."""
        while True:
            step = Subgraph(self._b, f"{self._b.scope}/body", self.operands)
            try:
                results = step.b.inline(self._body, step.operands)
            except ConverterError:
                # A branch that waits for a variable to grow need not fit the variable's first shape.
                if self._forget_empty_sizes():
                    continue
                raise
            for node in (node for graph in all_graphs([step.graph]) for node in graph if node.unsupported):
                node.unsupported = self._reasons.setdefault(node.name, node.unsupported)
            following: dict[Argument, Value] = {}
            kept = [self._match(index, step, result, following) for index, result in enumerate(results)]
            if self._check(step, following) and all(kept) and not self._fix_constants(step, following):
                arguments = zip(arguments_of(self.operands), step.graph.inputs, strict=True)
                step.graph.outputs = [given if argument.fixed else following[argument] for argument, given in arguments]
                return step.graph

    def _fix_constants(self, step: Subgraph, following: dict[Argument, Value]) -> bool:
        """Note the variables that turn out to stay. With a constant among them, start again to use it."""
        stayed = [each for each, result in following.items() if not each.fixed and result is step.inner[each]]
        for argument in stayed:
            argument.fixed = True
        fixed = [all(argument.fixed for argument in operand.arguments) for operand in self.operands]
        again = [x for x in self.operands if x.items is None and x.arguments[0] in stayed and x.outer.constant]
        if again:
            self.operands = [Operand(value, fixed=stays) for value, stays in zip(self._inputs, fixed, strict=True)]
        return bool(again)

    def _forget_empty_sizes(self) -> bool:
        empty = [
            argument for argument in arguments_of(self.operands) if not argument.fixed and 0 in (argument.shape or ())
        ]
        for argument in empty:
            argument.shape = tuple(Dim() if size == 0 else size for size in argument.shape or ())
        return bool(empty)

    def _match(self, index: int, step: Subgraph, result: Value, following: dict[Argument, Value]) -> bool:
        """Note the next value of each of an operand's arguments. Returns False if the operand had to change."""
        operand = self.operands[index]
        if result.dtype is not operand.outer.dtype:
            raise InvalidNode(f"loop variable {index} starts as {operand.outer.dtype}, but becomes {result.dtype}")
        before, after = operand.items, as_list(result)
        if before is None:
            following[operand.arguments[0]] = result
            return True
        if after is None:
            # Some operator on the list cannot be converted. That is reported if the list is needed.
            self.operands[index] = Operand(operand.outer, fixed=False, whole=True)
            return False
        if after.form < before.form:
            entered = step.inner[operand.arguments[0]]
            after = widened(step.b, after, before.form, entered.dims[1:])
        start = common_form(before, after)
        if after.form > before.form:
            start = widened(self._b, start, after.form, after.data.dims[1:] if before.form is Form.BLANK else ())
        if start != before:
            self.operands[index] = Operand(start.marker(self._b, result.dtype), fixed=False)
            return False
        following.update(zip(operand.arguments, after.parts, strict=True))
        return True

    @staticmethod
    def _check(step: Subgraph, following: dict[Argument, Value]) -> bool:
        """Correct the assumptions about single tensors. Returns whether the body may stay as it is."""
        labels = len({argument.label for argument in following})
        kept = True
        leaders: dict[object, Argument] = {}
        for argument, result in following.items():
            if argument.fixed:
                continue
            argument.label = (argument.label, result)
            leader = leaders.setdefault(argument.label, argument)
            shape = _widened_shape(argument, result.shape) if leader is argument else leader.shape
            kept = kept and shape == argument.shape
            argument.shape = shape
        return kept and labels == len({argument.label for argument in following})


def _widened_shape(argument: Argument, following: Shape | None) -> Shape | None:
    assumed, first = argument.shape, argument.outer.shape
    if assumed is None or first is None or following is None or len(assumed) != len(following):
        return None
    # A size that differs from the first one is already a symbol for any size.
    return tuple(
        size if size == later or size != start else Dim()
        for size, start, later in zip(assumed, first, following, strict=True)
    )
