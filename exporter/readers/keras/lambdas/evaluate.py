"""Builds a Lambda's formula. Operations on tensors become nodes, and those on plain values are computed here."""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.lambdas.decompile import Formula
from tflite_exporter.readers.keras.lambdas.names import CONSTANTS, NUMPY_TYPES, ON_NUMBERS, Named, global_path
from tflite_exporter.readers.keras.promotion import PYTHON_TYPES
from tflite_exporter.readers.keras.signatures import FUNCTIONS, not_understood
from tflite_exporter.readers.keras.values import MAX_VALUE_DEPTH, Tensor, fits, is_numbers, leaves, map_leaves
from tflite_exporter.schema.errors import InvalidNode, UnknownSize
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import Dim

MAX_ITEMS = 100_000
# What each operator does to numbers, and to tensors.
_OPERATORS: dict[type, tuple[Callable[..., Any], str]] = {
    ast.Add: (operator.add, "tf.add"),
    ast.Sub: (operator.sub, "tf.subtract"),
    ast.Mult: (operator.mul, "tf.multiply"),
    ast.Div: (operator.truediv, "tf.divide"),
    ast.FloorDiv: (operator.floordiv, "tf.floordiv"),
    ast.Mod: (operator.mod, "tf.floormod"),
    ast.Pow: (operator.pow, "tf.pow"),
    ast.MatMult: (operator.matmul, "tf.matmul"),
    ast.BitAnd: (operator.and_, "tf.logical_and"),
    ast.BitOr: (operator.or_, "tf.logical_or"),
    ast.BitXor: (operator.xor, "tf.logical_xor"),
    ast.Invert: (operator.invert, "tf.logical_not"),
    ast.USub: (operator.neg, "tf.negative"),
    ast.UAdd: (operator.pos, "tf.convert_to_tensor"),
    ast.Lt: (operator.lt, "tf.less"),
    ast.LtE: (operator.le, "tf.less_equal"),
    ast.Eq: (operator.eq, "tf.equal"),
    ast.NotEq: (operator.ne, "tf.not_equal"),
    ast.Gt: (operator.gt, "tf.greater"),
    ast.GtE: (operator.ge, "tf.greater_equal"),
}
_CONVERSIONS: dict[str, Callable[..., Any]] = {"abs": abs, "float": float, "int": int}
_EXACT_ON_SIZES = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.USub)


def evaluate(call: LayerCall, formula: Formula, variables: Mapping[str, Any]) -> Any:
    """The formula's result for these `variables`. Tuples and shapes are represented as lists."""
    evaluator = _Evaluator(call, formula, dict(variables))
    for step in formula.assignments:
        value = evaluator.value(step.value)
        items = evaluator.items(value) if step.unpacks else [value] * len(step.names)
        evaluator.variables.update(zip(step.names, items, strict=True))
    return evaluator.value(formula.result)


def _bounded(value: Any) -> Any:
    """Return `value`, or refuse it if it is too large. A few instructions could otherwise fill the memory."""
    level, count = [value], 0
    for _ in range(MAX_VALUE_DEPTH):
        count += sum(item.size if isinstance(item, np.ndarray) else 1 for item in level)
        if count > MAX_ITEMS or any(type(item) is int and item.bit_length() > 64 for item in level):
            break
        parts = ([item.start, item.stop, item.step] if type(item) is slice else item for item in level)
        level = [item for part in parts if type(part) is list for item in part]
        if not level:
            return value
    raise not_understood(f"a value of more than {MAX_ITEMS} items, {MAX_VALUE_DEPTH} levels or 64 bits")


def _computed(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """The result of one of Python's or NumPy's functions on numbers."""
    if any(isinstance(leaf, Dim) for leaf in leaves(list(args))):
        raise UnknownSize
    if not is_numbers(list(args)):
        raise not_understood(f"{function.__name__} on anything but numbers")
    if len(args) == 2 and function not in (max, min) and np.size(args[0]) * np.size(args[1]) > 100 * MAX_ITEMS:
        raise not_understood("arithmetic on such large arrays")
    try:
        with np.errstate(all="ignore"):
            result = function(*args, **kwargs)
    except TypeError as error:
        raise InvalidNode(f"{function.__name__} cannot take these numbers: {error}") from error
    result = result.item() if isinstance(result, np.generic | np.ndarray) and not result.ndim else result
    if not is_numbers(result):
        raise not_understood(f"a result such as {result!r:.40}")
    return result


class _Evaluator:
    def __init__(self, call: LayerCall, formula: Formula, variables: dict[str, Any]) -> None:
        self._call = call
        self._formula = formula
        self.variables = variables

    def _apply(self, name: str, /, *args: Any, **kwargs: Any) -> Any:
        result = self._call.apply(FUNCTIONS[name], args, kwargs)
        return list(result) if type(result) is tuple else result

    def items(self, value: Any) -> list[Any]:
        items = self._apply("tf.unstack", value) if type(value) is Tensor else value
        if not isinstance(items, list | np.ndarray):
            raise InvalidNode(f"it unpacks {value!r:.40}")
        return items.tolist() if isinstance(items, np.ndarray) else items

    def value(self, node: ast.expr) -> Any:
        return _bounded(self._value(node))

    def _value(self, node: ast.expr) -> Any:
        if path := global_path(node, self._formula):
            return CONSTANTS.get(path, Named(path))
        match node:
            case ast.Constant(constant):
                return constant
            case ast.Name(name):
                return self.variables[name]
            case ast.List(parts) | ast.Tuple(parts):
                return self._listed(parts)
            case ast.Slice(start, stop, step):
                return slice(*(bound and self.value(bound) for bound in (start, stop, step)))
            case ast.Attribute(owner, name):
                return self._attribute(self.value(owner), name)
            case ast.Subscript(owner, key):
                return self._item(self.value(owner), self.value(key), key)
            case ast.UnaryOp(op, operand):
                return self._operate(type(op), self.value(operand))
            case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
                first = self.value(left)
                if isinstance(first, list | np.ndarray) and node in self._formula.in_place:
                    raise not_understood("changing a list or an array in place")
                return self._operate(type(op), first, self.value(right))
            case ast.Call(ast.Attribute(owner, "as_list" | "get_shape" as name), [], []):
                return self._attribute(self.value(owner), f"{name}()")
            case ast.Call(function, args, keywords):
                named = {str(keyword.arg): self.value(keyword.value) for keyword in keywords}
                return self._called(self.value(function), self._listed(args), named)
        raise InvalidNode(f"it has {ast.unparse(node):.40} in the place of a value")

    def _listed(self, parts: list[ast.expr]) -> list[Any]:
        items = []
        for part in parts:
            items += self.items(self.value(part.value)) if isinstance(part, ast.Starred) else [self.value(part)]
            if len(items) > MAX_ITEMS:
                _bounded(items)
        return items

    def _attribute(self, owner: Any, name: str) -> Any:
        of_tensors = {"shape": "K.int_shape", "get_shape()": "K.int_shape", "ndim": "K.ndim", "dtype": "K.dtype"}
        if isinstance(owner, Tensor | np.ndarray) and name in of_tensors:
            return self._apply(of_tensors[name], owner)
        if type(owner) is list and name in ("as_list()", "rank"):
            return len(owner) if name == "rank" else owner
        raise not_understood(f"the attribute {name} of such a value")

    def _item(self, owner: Any, key: Any, key_node: ast.expr) -> Any:
        if type(owner) is Tensor:
            return self._apply("ops.get_item", owner, key)
        is_plain = all(leaf is None or leaf is Ellipsis or type(leaf) is int for leaf in leaves(key))
        if type(owner) is dict and type(key) is str and key in owner:
            return owner[key]
        if isinstance(owner, np.ndarray) and is_plain:
            # To NumPy a list selects rows and a tuple has an index for each axis. Only the syntax tells them apart.
            if type(key) is list and not isinstance(key_node, ast.List | ast.Tuple):
                raise not_understood("indexing a NumPy array with a variable that holds a list or a tuple")
            index = tuple(key) if isinstance(key_node, ast.Tuple) else key
            return _computed(lambda array: array[index], owner)
        is_span = type(key) is slice and all(fits("int | None", bound) for bound in (key.start, key.stop, key.step))
        if type(owner) is list and (type(key) is int or is_span):
            return owner[key]
        raise InvalidNode(f"it indexes with {key!r:.40} a value that has no such item")

    def _operate(self, op: type, *operands: Any) -> Any:
        if op not in _OPERATORS:
            raise not_understood("a shift of bits")
        on_numbers, name = _OPERATORS[op]
        kinds = [type(operand) for operand in operands]
        if Tensor in kinds:
            types = {operand.value.dtype for operand in operands if type(operand) is Tensor}
            if "logical" in name and types != {dtypes.BOOL}:
                name = name.replace("logical_not", "bitwise.invert").replace("logical", "bitwise.bitwise")
            return self._apply(name, *operands)
        if list in kinds and np.ndarray not in kinds:
            if op is ast.Add and kinds == [list, list]:
                return operands[0] + operands[1]
            if op is ast.Mult and set(kinds) == {list, int}:
                items, count = operands if kinds[0] is list else operands[::-1]
                return items * min(count, 1 + MAX_ITEMS // max(len(items), 1))
            raise not_understood("this operator on a list")
        if Dim in kinds and set(kinds) <= {Dim, int} and op in _EXACT_ON_SIZES:
            return on_numbers(*operands)
        if Dim in kinds and set(kinds) <= {Dim, int, float}:
            return self._apply(name, *(self._apply("tf.cast", operand, "float32") for operand in operands))
        if op is ast.Pow and kinds == [int, int] and operands[1] > 64:
            raise not_understood("a power that no tensor can hold")
        return _computed(on_numbers, *operands)

    def _called(self, function: Any, args: list[Any], kwargs: dict[str, Any]) -> Any:
        if type(function) is not Named:
            raise not_understood("a call of anything but a known function")

        def type_name(leaf: Any) -> Any:
            return NUMPY_TYPES.get(leaf.name) or PYTHON_TYPES.get(leaf.name, leaf) if type(leaf) is Named else leaf

        name, (args, kwargs) = function.name, map_leaves(type_name, [args, kwargs])
        if name in FUNCTIONS:
            return self._apply(name, *args, **kwargs)
        if name in NUMPY_TYPES and len(args) == 1 and not kwargs:
            return _computed(np.array, *args, dtype=NUMPY_TYPES[name])
        if name in ("np.array", "np.asarray") and len(args) == 2:
            kwargs = {**kwargs, "dtype": args.pop()}
        has_plain_options = kwargs.keys() <= {"dtype"} and kwargs.get("dtype", "bool") in list(NUMPY_TYPES.values())
        if name in ON_NUMBERS and isinstance(kwargs.get("dtype", ""), str) and has_plain_options:
            if name == "round" and len(args) > 1:
                raise not_understood("rounding to a number of digits")
            return _computed(ON_NUMBERS[name], *args, **kwargs)
        if len(args) != 1 or kwargs:
            raise not_understood(f"{name} with these arguments")
        return self._builtin(name, args[0])

    def _builtin(self, name: str, given: Any) -> Any:
        if name == "len":
            return self._apply("K.int_shape", given)[0] if type(given) is Tensor else len(self.items(given))
        if name in ("list", "tuple"):
            return self.items(given)
        if name == "sum":
            first, *rest = self.items(given)
            for item in rest:
                first = _bounded(self._operate(ast.Add, first, item))
            return first
        if name == "abs" and type(given) is Tensor:
            return self._apply("tf.abs", given)
        if name in ("float", "int") and type(given) is Dim:
            return given if name == "int" else self._apply("tf.cast", given, "float32")
        if name not in _CONVERSIONS:
            raise not_understood(f"a call of {name}")
        return _computed(_CONVERSIONS[name], given)
