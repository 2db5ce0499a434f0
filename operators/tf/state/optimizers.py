"""The optimizers' steps, which read their variables, compute new values and assign them.

Each step is one formula. The kernel applies it to arrays, and the decomposition to a graph's tensors.
"""

from __future__ import annotations

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from tflite_exporter.operators.core.builder import Builder
from tflite_exporter.operators.core.registry import decomposition, kernel
from tflite_exporter.operators.tf.state.resources import State
from tflite_exporter.operators.tf.state.variables import assign_variable, current_value, read_variable
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dims import may_equal
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value
from tflite_exporter.schema.keywords import Keywords
from tflite_exporter.schema.tensorflow.signatures import tensorflow_signature

# A formula takes NumPy or `_GRAPH_FUNCTIONS`, then the operator's inputs, and returns the new values of its variables.
_Formula: TypeAlias = Callable[..., tuple[Any, ...]]
_GRADIENT_NAMES = ("grad", "delta")


class _Term:
    """A tensor whose arithmetic builds nodes."""

    def __init__(self, b: Builder, value: Value) -> None:
        self.b, self.value = b, value

    def apply(self, op: str, *operands: Any) -> _Term:
        return _Term(self.b, self.b.op(op, *(x.value if isinstance(x, _Term) else x for x in operands))[0])

    def __add__(self, other: Any) -> _Term:
        return self.apply("AddV2", self, other)

    def __sub__(self, other: Any) -> _Term:
        return self.apply("Sub", self, other)

    def __rsub__(self, other: Any) -> _Term:
        return self.apply("Sub", other, self)

    def __mul__(self, other: Any) -> _Term:
        return self.apply("Mul", self, other)

    def __truediv__(self, other: Any) -> _Term:
        return self.apply("RealDiv", self, other)


def _graph_function(op: str) -> Callable[..., _Term]:
    return lambda first, *others: first.apply(op, first, *others)


_GRAPH_FUNCTIONS = SimpleNamespace(
    **{op.lower(): _graph_function(op) for op in ("Abs", "Exp", "Greater", "Maximum", "Sign", "Sqrt")},
    power=_graph_function("Pow"),
    where=_graph_function("SelectV2"),
)


def _step(name: str, *, sparse: bool = False) -> Callable[[_Formula], _Formula]:
    """Register ResourceApply<name>. With `sparse`, also ResourceSparseApply<name>, which updates only some rows."""

    def register(formula: _Formula) -> _Formula:
        _register(f"ResourceApply{name}", formula)
        if sparse:
            _register(f"ResourceSparseApply{name}", formula)
        return formula

    return register


def _register(op: str, formula: _Formula) -> None:
    signature = tensorflow_signature(op)
    assert signature is not None
    names = [argument.name for argument in signature.inputs]
    count = sum(str(argument.dtype) == "resource" for argument in signature.inputs)
    gradient = next(name for name in _GRADIENT_NAMES if name in names)
    options = Keywords(formula)

    def check_shapes(given: dict[str, Any]) -> None:
        for name in (*names[1:count], gradient):
            shape, expected = given[name].shape, given["var"].shape
            known = shape is not None and expected is not None
            if known and (len(shape) != len(expected) or not all(map(may_equal, shape, expected))):
                raise InvalidNode(f"its {name} does not have the shape of its variable")

    @kernel(op, effect=True)
    def compute(*inputs: Any, state: State, **attrs: Any) -> None:
        given = dict(zip(names, inputs, strict=True))
        rows = given.pop("indices", ...)
        if rows is not ... and (len(np.unique(rows)) != len(rows) or (rows < 0).any()):
            raise Unsupported("its indices repeat or are negative")
        variables = [read_variable(handle, state=state).copy() for handle in inputs[:count]]
        given.update(zip(names, (variable[rows] for variable in variables), strict=False))
        check_shapes(given)
        results = formula(np, *given.values(), **options.bind(attrs, "attribute"))
        for handle, variable, result in zip(inputs, variables, [np.array(result) for result in results], strict=False):
            variable[rows] = result
            assign_variable(handle, variable, state=state)

    @decomposition(op)
    def read_and_assign(b: Builder, *inputs: Value, **attrs: Any) -> list[Value]:
        given = dict(zip(names, inputs, strict=True))
        rows = given.pop("indices", None)
        if rows is not None and not _is_distinct(rows):
            raise Unsupported("its indices may repeat; sum the gradients of equal indices first, as Keras does")
        variables = [current_value(b, handle) for handle in inputs[:count]]
        given.update(zip(names, (x if rows is None else b.tf.GatherV2(x, rows, 0) for x in variables), strict=False))
        check_shapes(given)
        terms = [_Term(b, b.cast(value, variables[0].dtype)) for value in given.values()]
        results = formula(_GRAPH_FUNCTIONS, *terms, **options.bind(attrs, "attribute"))
        for handle, variable, result in zip(inputs, variables, results, strict=False):
            new = result.value
            new = new if rows is None else b.tf.TensorScatterUpdate(variable, b.tf.ExpandDims(rows, -1), new)
            b.op("AssignVariableOp", handle, new)
        return []


def _is_distinct(rows: Value) -> bool:
    if rows.constant is not None:
        array: Array = rows.array
        return len(np.unique(array)) == array.size
    unique = rows.made_by("tf.Unique")
    return unique is not None and rows is unique.output


def _moving_average(average: Any, new: Any, decay: Any) -> Any:
    """An exponential moving average, one step later."""
    return average + (new - average) * (1 - decay)


def _soft_threshold(f: Any, x: Any, amount: Any) -> Any:
    """`x` moved towards zero, and no further."""
    return f.sign(x) * f.maximum(f.abs(x) - amount, 0)


@_step("GradientDescent")
def _descend(f: Any, var: Any, rate: Any, grad: Any) -> tuple[Any, ...]:
    return (var - grad * rate,)


@_step("Momentum", sparse=True)
def _momentum(
    f: Any, var: Any, velocity: Any, rate: Any, grad: Any, momentum: Any, *, use_nesterov: bool = False
) -> tuple[Any, ...]:
    velocity = velocity * momentum + grad
    return var - (grad + velocity * momentum if use_nesterov else velocity) * rate, velocity


@_step("KerasMomentum", sparse=True)
def _keras_momentum(
    f: Any, var: Any, velocity: Any, rate: Any, grad: Any, momentum: Any, *, use_nesterov: bool = False
) -> tuple[Any, ...]:
    velocity = velocity * momentum - grad * rate
    return var + (velocity * momentum - grad * rate if use_nesterov else velocity), velocity


@_step("AdagradV2", sparse=True)
def _adagrad(
    f: Any, var: Any, squares: Any, rate: Any, epsilon: Any, grad: Any, *, update_slots: bool = True
) -> tuple[Any, ...]:
    squares = squares + grad * grad if update_slots else squares
    return var - grad * rate / (f.sqrt(squares) + epsilon), squares


@_step("Adagrad", sparse=True)
def _adagrad_v1(f: Any, var: Any, squares: Any, rate: Any, grad: Any, *, update_slots: bool = True) -> tuple[Any, ...]:
    return _adagrad(f, var, squares, rate, 0, grad, update_slots=update_slots)


@_step("AdagradDA")
def _dual_averaging(f: Any, var: Any, sums: Any, squares: Any, grad: Any, *scalars: Any) -> tuple[Any, ...]:
    rate, l1, l2, step = scalars
    sums, squares = sums + grad, squares + grad * grad
    return _soft_threshold(f, sums, l1 * step) * (0 - rate) / (f.sqrt(squares) + l2 * step * rate), sums, squares


@_step("Adadelta", sparse=True)
def _adadelta(f: Any, var: Any, squares: Any, updates: Any, *operands: Any) -> tuple[Any, ...]:
    rate, rho, epsilon, grad = operands
    squares = _moving_average(squares, grad * grad, rho)
    update = f.sqrt(updates + epsilon) / f.sqrt(squares + epsilon) * grad
    return var - update * rate, squares, _moving_average(updates, update * update, rho)


@_step("Adam")
def _adam(f: Any, var: Any, m: Any, v: Any, *operands: Any, use_nesterov: bool = False) -> tuple[Any, ...]:
    beta1_power, beta2_power, rate, beta1, beta2, epsilon, grad = operands
    m, v = _moving_average(m, grad, beta1), _moving_average(v, grad * grad, beta2)
    direction = _moving_average(m, grad, beta1) if use_nesterov else m
    return var - direction * (rate * f.sqrt(1 - beta2_power) / (1 - beta1_power)) / (f.sqrt(v) + epsilon), m, v


@_step("AdamWithAmsgrad")
def _amsgrad(f: Any, var: Any, m: Any, v: Any, highest: Any, *operands: Any) -> tuple[Any, ...]:
    beta1_power, beta2_power, rate, beta1, beta2, epsilon, grad = operands
    m, v = _moving_average(m, grad, beta1), _moving_average(v, grad * grad, beta2)
    highest = f.maximum(highest, v)
    return var - m * (rate * f.sqrt(1 - beta2_power) / (1 - beta1_power)) / (f.sqrt(highest) + epsilon), m, v, highest


@_step("AdaMax")
def _adamax(f: Any, var: Any, m: Any, v: Any, *operands: Any) -> tuple[Any, ...]:
    beta1_power, rate, beta1, beta2, epsilon, grad = operands
    m, v = _moving_average(m, grad, beta1), f.maximum(v * beta2, f.abs(grad))
    return var - m / (v + epsilon) * (rate / (1 - beta1_power)), m, v


@_step("RMSProp", sparse=True)
def _rmsprop(f: Any, var: Any, squares: Any, velocity: Any, *operands: Any) -> tuple[Any, ...]:
    rate, rho, momentum, epsilon, grad = operands
    squares = _moving_average(squares, grad * grad, rho)
    velocity = velocity * momentum + grad * rate / f.sqrt(squares + epsilon)
    return var - velocity, squares, velocity


@_step("CenteredRMSProp", sparse=True)
def _centered_rmsprop(f: Any, var: Any, mean: Any, squares: Any, velocity: Any, *operands: Any) -> tuple[Any, ...]:
    rate, rho, momentum, epsilon, grad = operands
    mean, squares = _moving_average(mean, grad, rho), _moving_average(squares, grad * grad, rho)
    velocity = velocity * momentum + grad * rate / f.sqrt(squares - mean * mean + epsilon)
    return var - velocity, mean, squares, velocity


@_step("FtrlV2", sparse=True)
def _ftrl(
    f: Any, var: Any, squares: Any, linear: Any, *operands: Any, multiply_linear_by_lr: bool = False
) -> tuple[Any, ...]:
    grad, rate, l1, l2, shrinkage, rate_power = operands
    new_squares = squares + grad * grad
    old, new = f.power(squares, 0 - rate_power), f.power(new_squares, 0 - rate_power)
    pull = grad + var * shrinkage * 2
    if multiply_linear_by_lr:
        pull, l1, l2 = pull * rate, l1 * rate, l2 * rate
    else:
        old, new = old / rate, new / rate
    linear = linear + pull - (new - old) * var
    return (
        f.where(f.greater(f.abs(linear), l1), (f.sign(linear) * l1 - linear) / (new + l2 * 2), 0),
        new_squares,
        linear,
    )


@_step("Ftrl", sparse=True)
def _ftrl_v1(f: Any, *operands: Any, multiply_linear_by_lr: bool = False) -> tuple[Any, ...]:
    return _ftrl(f, *operands[:-1], 0, operands[-1], multiply_linear_by_lr=multiply_linear_by_lr)


@_step("ProximalGradientDescent", sparse=True)
def _proximal_descent(f: Any, var: Any, rate: Any, l1: Any, l2: Any, grad: Any) -> tuple[Any, ...]:
    return (_soft_threshold(f, var - grad * rate, rate * l1) / (rate * l2 + 1),)


@_step("ProximalAdagrad", sparse=True)
def _proximal_adagrad(f: Any, var: Any, squares: Any, rate: Any, l1: Any, l2: Any, grad: Any) -> tuple[Any, ...]:
    squares = squares + grad * grad
    return *_proximal_descent(f, var, rate / f.sqrt(squares), l1, l2, grad), squares


@_step("AddSign")
def _add_sign(f: Any, var: Any, m: Any, *operands: Any) -> tuple[Any, ...]:
    rate, alpha, decay, beta, grad = operands
    m = _moving_average(m, grad, beta)
    return var - (f.sign(grad) * f.sign(m) * decay + alpha) * grad * rate, m


@_step("PowerSign")
def _power_sign(f: Any, var: Any, m: Any, *operands: Any) -> tuple[Any, ...]:
    rate, log_base, decay, beta, grad = operands
    m = _moving_average(m, grad, beta)
    return var - f.exp(f.sign(grad) * f.sign(m) * (decay * log_base)) * grad * rate, m
