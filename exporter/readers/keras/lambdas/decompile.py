"""Recovers the formula of straight-line bytecode by symbolic execution: its stack holds expressions, not values."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any, NamedTuple

from tflite_exporter.readers.keras.lambdas.instructions import NESTED_FUNCTION, VERSIONS, Version, decode
from tflite_exporter.readers.keras.lambdas.unmarshal import Code, Unreadable, damaged, read_code

MAX_BYTES = 2**18
MAX_NODES = 20_000
MAX_EXPRESSION_DEPTH = 60
# By the argument of BINARY_OP. The next 13 are the same in place, and the one after those is a subscript.
_OPERATORS = (
    *(ast.Add, ast.BitAnd, ast.FloorDiv, ast.LShift, ast.MatMult, ast.Mult, ast.Mod, ast.BitOr, ast.Pow, ast.RShift),
    *(ast.Sub, ast.Div, ast.BitXor),
)
_COMPARISONS = (ast.Lt, ast.LtE, ast.Eq, ast.NotEq, ast.Gt, ast.GtE)
_UNARY = {"UNARY_POSITIVE": ast.UAdd, "UNARY_NEGATIVE": ast.USub, "UNARY_INVERT": ast.Invert}
_INTRINSICS = {5: "UNARY_POSITIVE", 6: "LIST_TO_TUPLE"}


class Assignment(NamedTuple):
    """With `unpacks`, the names take the items of the value. Without names, the value is dropped."""

    names: list[str]
    value: ast.expr
    unpacks: bool = False


class Formula(NamedTuple):
    """Each variable is assigned once. The trees are only printed and walked, never compiled."""

    code: Code
    assignments: list[Assignment]
    result: ast.expr
    globals: list[str]
    in_place: list[ast.expr]

    def __str__(self) -> str:
        steps = [(", ".join(step.names), ast.unparse(step.value)) for step in self.assignments]
        lines = [f"{names} = {value}" if names else value for names, value in steps]
        return "; ".join([*lines, ast.unparse(self.result)])


def read_header(data: bytes) -> Code | None:
    """Parse the code object without decoding its instructions. None if no version's layout fits."""
    for layout in dict.fromkeys(version.layout for version in VERSIONS):
        try:
            return read_code(data, layout)
        except Unreadable:
            continue
    return None


def decompile(data: bytes) -> Formula:
    """Try each version of Python. All versions that can decode the bytes must give the same formula.

    If none can, the error is that of the version which decoded the most instructions.
    """
    if len(data) > MAX_BYTES:
        raise Unreadable(f"more than {MAX_BYTES} bytes of code")
    formulas: dict[str, Formula] = {}
    failures: list[tuple[int, Unreadable]] = []
    for version in VERSIONS:
        machine = None
        try:
            machine = _Machine(read_code(data, version.layout))
            formula = machine.run(version)
            formulas[str(formula)] = formula
        except Unreadable as reason:
            # Among versions that cannot parse the code object, a specific reason ranks above "damaged".
            progress = machine.steps if machine else -1 if str(reason) == str(damaged()) else 0
            failures.append((progress, reason))
    if len(formulas) > 1:
        raise Unreadable("bytecode that means different things in different versions of Python")
    if not formulas:
        raise max(failures, key=lambda failure: failure[0])[1]
    return formulas.popitem()[1]


def _at(table: Sequence[Any], index: int) -> Any:
    if index >= len(table):
        raise damaged()
    return table[index]


class _Machine:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._stack: list[ast.expr] = []
        self._assignments: list[Assignment] = []
        self._globals: dict[str, None] = {}
        self._in_place: list[ast.expr] = []
        self._keywords: Any = ()
        given = [*code.variables[: code.positional_count + code.keyword_count], *code.free]
        # The formula's name for the present value of each variable.
        self._names = {name: name for name in given}
        self._taken = {*given, *code.names}
        # The assignments that unpack into a name that no variable has claimed yet.
        self._unclaimed: dict[ast.expr, Assignment] = {}
        self._depths: dict[ast.AST, int] = {}
        self.steps = 0

    def run(self, version: Version) -> Formula:
        if self._code.is_variadic:
            raise Unreadable("*args or **kwargs")
        for name, argument in decode(self._code.instructions, version):
            self.steps += 1
            if name == "RETURN_CONST":
                self._step("LOAD_CONST", argument)
            if name.startswith("RETURN"):
                break
            self._step(name, argument)
        (result,) = self._pop(1)
        if self._stack:
            raise damaged()
        return Formula(self._code, self._assignments, result, list(self._globals), self._in_place)

    def _pop(self, count: int) -> list[ast.expr]:
        if count > len(self._stack):
            raise damaged()
        return [self._stack.pop() for _ in range(count)][::-1]

    def _made(self, node: Any) -> Any:
        """Register a new node of the syntax tree, and check the limits on size and depth."""
        depth = 1 + max((self._depths.get(child, 0) for child in ast.iter_child_nodes(node)), default=0)
        self._depths[node] = depth
        if depth > MAX_EXPRESSION_DEPTH or len(self._depths) > MAX_NODES:
            raise Unreadable(f"an expression of more than {MAX_NODES} parts or {MAX_EXPRESSION_DEPTH} levels")
        return node

    def _push(self, node: ast.expr) -> None:
        self._stack.append(self._made(node))

    def _fresh(self, stem: str) -> str:
        name, number = stem, 1
        while name in self._taken:
            number += 1
            name = f"{stem}_{number}"
        self._taken.add(name)
        return name

    def _constant(self, given: Any, depth: int = 0) -> Any:
        if type(given) is Code:
            raise Unreadable(NESTED_FUNCTION)
        if depth > MAX_EXPRESSION_DEPTH or isinstance(given, bytes | complex | frozenset):
            raise Unreadable("a constant that is not a real number, string, slice or tuple of those")
        if type(given) is tuple:
            return self._made(ast.Tuple([self._constant(item, depth + 1) for item in given], ast.Load()))
        if type(given) is slice:
            return self._slice([self._constant(item, depth + 1) for item in (given.start, given.stop, given.step)])
        if type(given) in (int, float) and given < 0:
            return self._made(ast.UnaryOp(ast.USub(), self._constant(-given)))
        return self._made(ast.Constant(given))

    def _slice(self, bounds: list[ast.expr]) -> Any:
        if len(bounds) not in (2, 3):
            raise damaged()
        given = [None if isinstance(bound, ast.Constant) and bound.value is None else bound for bound in bounds]
        return self._made(ast.Slice(*[*given, None][:3]))

    def _step(self, name: str, argument: int) -> None:
        if name == "CALL_INTRINSIC_1":
            name = _INTRINSICS.get(argument, "")
        if name in _UNARY:
            self._push(ast.UnaryOp(_UNARY[name](), *self._pop(1)))
        elif name.startswith(("LOAD", "STORE", "UNPACK", "POP")):
            self._move_variable(name, argument)
        elif name.startswith(("BINARY", "COMPARE")):
            self._combine(name, argument)
        elif name.startswith(("CALL", "KW")):
            self._call(name, argument)
        elif name in ("COPY", "ROTATE", "SWAP"):
            self._reorder(name, argument)
        elif name != "NOP":
            self._build_sequence(name, argument)

    def _move_variable(self, name: str, argument: int) -> None:
        code = self._code
        if name == "LOAD_CONST":
            self._stack.append(self._constant(_at(code.constants, argument)))
        elif name == "LOAD_SMALL_INT":
            self._push(ast.Constant(argument))
        elif name == "LOAD_GLOBAL":
            self._globals[_at(code.names, argument)] = None
            self._push(ast.Name(code.names[argument], ast.Load()))
        elif name in ("LOAD_ATTR", "LOAD_METHOD"):
            self._push(ast.Attribute(self._pop(1)[0], _at(code.names, argument), ast.Load()))
        elif name in ("LOAD_FAST", "LOAD_DEREF"):
            variable = _at(code.variables if name == "LOAD_FAST" else code.cells, argument)
            if variable not in self._names:
                raise damaged()
            self._push(ast.Name(self._names[variable], ast.Load()))
        elif name == "STORE_FAST":
            self._store(_at(code.variables, argument), *self._pop(1))
        elif name == "POP_TOP":
            self._assignments.append(Assignment([], self._pop(1)[0]))
        else:
            if argument > 256:
                raise damaged()
            unpacking = Assignment([self._fresh("item") for _ in range(argument)], self._pop(1)[0], unpacks=True)
            self._assignments.append(unpacking)
            for item in reversed(unpacking.names):
                self._push(ast.Name(item, ast.Load()))
                self._unclaimed[self._stack[-1]] = unpacking

    def _store(self, variable: str, value: ast.expr) -> None:
        name = self._names[variable] = self._fresh(variable)
        if isinstance(value, ast.Name) and (unpacking := self._unclaimed.pop(value, None)):
            unpacking.names[unpacking.names.index(value.id)] = name
        else:
            self._assignments.append(Assignment([name], value))

    def _combine(self, name: str, argument: int) -> None:
        if name == "BINARY_SLICE":
            self._stack.append(self._slice(self._pop(2)))
        left, right = self._pop(2)
        if name == "COMPARE_OP" and argument >= len(_COMPARISONS):
            raise Unreadable("a branch")
        if name == "COMPARE_OP":
            self._push(ast.Compare(left, [_COMPARISONS[argument]()], [right]))
        elif name != "BINARY_OP" or argument == 2 * len(_OPERATORS):
            self._push(ast.Subscript(left, right, ast.Load()))
        else:
            self._push(ast.BinOp(left, _at(_OPERATORS * 2, argument)(), right))
            if argument >= len(_OPERATORS):
                self._in_place.append(self._stack[-1])

    def _call(self, name: str, argument: int) -> None:
        if name in ("KW_NAMES", "CALL_KW"):
            names = self._pop(1)[0] if name == "CALL_KW" else self._constant(_at(self._code.constants, argument))
            self._keywords = [getattr(item, "value", None) for item in getattr(names, "elts", [None])]
            if not all(type(key) is str and key.isidentifier() for key in self._keywords):
                raise damaged()
        if name == "KW_NAMES":
            return
        if name == "CALL_FUNCTION_EX":
            if argument:
                raise Unreadable("*args or **kwargs")
            function, items = self._pop(2)
            self._push(ast.Call(function, self._spliced(items), []))
            return
        function, *given = self._pop(argument + 1)
        count = len(given) - len(self._keywords)
        if count < 0:
            raise damaged()
        keywords = [self._made(ast.keyword(*pair)) for pair in zip(self._keywords, given[count:], strict=True)]
        self._keywords = ()
        self._push(ast.Call(function, given[:count], keywords))

    def _reorder(self, name: str, argument: int) -> None:
        if not argument:
            raise damaged()
        items = self._pop(argument)
        if name == "ROTATE":
            items.insert(0, items.pop())
        elif name == "SWAP":
            items[0], items[-1] = items[-1], items[0]
        else:
            # COPY: assign the expression to a name, so that the formula does not contain it twice.
            self._assignments.append(Assignment([self._fresh("value")], items[0]))
            items[0] = ast.Name(self._assignments[-1].names[0], ast.Load())
            items.append(items[0])
        self._stack += items

    def _spliced(self, items: ast.expr) -> list[ast.expr]:
        return items.elts if isinstance(items, ast.List | ast.Tuple) else [self._made(ast.Starred(items, ast.Load()))]

    def _build_sequence(self, name: str, argument: int) -> None:
        if name == "BUILD_SLICE":
            self._stack.append(self._slice(self._pop(argument)))
        elif name in ("BUILD_LIST", "BUILD_TUPLE"):
            self._push((ast.List if name == "BUILD_LIST" else ast.Tuple)(self._pop(argument), ast.Load()))
        elif name == "JOIN_LISTS":
            self._push(ast.List([item for part in self._pop(argument) for item in self._spliced(part)], ast.Load()))
        elif name == "LIST_TO_TUPLE":
            self._push(ast.Tuple(self._spliced(*self._pop(1)), ast.Load()))
        elif name in ("LIST_APPEND", "LIST_EXTEND") and argument == 1:
            start, more = self._pop(2)
            added = [more] if name == "LIST_APPEND" else self._spliced(more)
            self._push(ast.List([*self._spliced(start), *added], ast.Load()))
        else:
            raise damaged()
