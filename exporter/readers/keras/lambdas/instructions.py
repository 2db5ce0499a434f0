"""Decodes the instructions of straight-line code, for each version of Python, into one set."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from tflite_exporter.readers.keras.lambdas.unmarshal import SINCE_3_11, UNTIL_3_7, UNTIL_3_10, Layout, Unreadable

MAX_INSTRUCTIONS = 2000


class Version(NamedTuple):
    """An opcode is written as `NAME=NUMBER`, followed by `+N` if N words of cache follow the instruction.

    The shifts drop the flags in the low bits of an argument.
    """

    layout: Layout
    opcodes: str
    global_shift: int = 0
    attribute_shift: int = 0
    comparison_shift: int = 0


_UNTIL_3_12 = """
    POP_TOP=1 NOP=9 UNARY_POSITIVE=10 UNARY_NEGATIVE=11 UNARY_INVERT=15 LOOP=68 LIST_TO_TUPLE=82 RETURN_VALUE=83
    LOAD_CONST=100 BUILD_TUPLE=102 BUILD_LIST=103 IMPORT=108 BRANCH=111 BRANCH=112 BRANCH=114 BRANCH=115 BRANCH=117
    LOAD_FAST=124 STORE_FAST=125 BUILD_SLICE=133 NESTED=135 CALL_FUNCTION_EX=142 EXTENDED_ARG=144 LIST_APPEND=145
    LIST_EXTEND=162
"""
# BINARY_OP:N is what Python 3.11 calls BINARY_OP with the argument N.
_UNTIL_3_10 = f"""{_UNTIL_3_12}
    ROTATE:2=2 ROTATE:3=3 COPY:1=4 ROTATE:4=6 BINARY_SUBSCR=25 UNPACK_SEQUENCE=92 LOAD_ATTR=106 COMPARE_OP=107
    LOAD_GLOBAL=116 LOOP=120 CALL=131 LOAD_DEREF=136 CALL_KW=141 JOIN_LISTS=149 JOIN_LISTS=152 JOIN_LISTS=158
    LOAD_METHOD=160 CALL=161
    BINARY_OP:0=23 BINARY_OP:1=64 BINARY_OP:2=26 BINARY_OP:4=16 BINARY_OP:5=20 BINARY_OP:6=22 BINARY_OP:7=66
    BINARY_OP:8=19 BINARY_OP:10=24 BINARY_OP:11=27 BINARY_OP:12=65 BINARY_OP:13=55 BINARY_OP:14=77 BINARY_OP:15=28
    BINARY_OP:17=17 BINARY_OP:18=57 BINARY_OP:19=59 BINARY_OP:20=79 BINARY_OP:21=67 BINARY_OP:23=56 BINARY_OP:24=29
    BINARY_OP:25=78
"""
# The placeholder that newer versions push beside a callable is left out, so PUSH_NULL is a NOP.
_3_11_AND_3_12 = f"""{_UNTIL_3_12}
    NOP=2 UNPACK_SEQUENCE=92+1 SWAP=99 COPY=120 BINARY_OP=122+1 BRANCH=128 BRANCH=129 NESTED=136 LOAD_DEREF=137 NOP=149
    NOP=151 KW_NAMES=172
"""
_3_11 = f"""{_3_11_AND_3_12}
    BINARY_SUBSCR=25+4 LOAD_ATTR=106+4 COMPARE_OP=107+2 LOAD_GLOBAL=116+5 LOAD_METHOD=160+10 NOP=166+1 CALL=171+4
"""
_3_12 = f"""{_3_11_AND_3_12}
    BINARY_SUBSCR=25+1 BINARY_SLICE=26 LOAD_ATTR=106+9 COMPARE_OP=107+1 LOAD_GLOBAL=116+4 RETURN_CONST=121 LOAD_FAST=127
    CALL=171+3 CALL_INTRINSIC_1=173
"""
_3_13 = """
    BINARY_SLICE=4 BINARY_SUBSCR=5+1 LOOP=19 NOP=30 POP_TOP=32 NOP=34 RETURN_VALUE=36 BRANCH=40 UNARY_INVERT=41
    UNARY_NEGATIVE=42 BINARY_OP=45+1 BUILD_LIST=47 BUILD_SLICE=50 BUILD_TUPLE=52 CALL=53+3 CALL_FUNCTION_EX=54
    CALL_INTRINSIC_1=55 CALL_KW=57 COMPARE_OP=58+1 COPY=61 NOP=62 EXTENDED_ARG=71 IMPORT=75 BRANCH=76 LIST_APPEND=80
    LIST_EXTEND=81 LOAD_ATTR=82+9 LOAD_CONST=83 LOAD_DEREF=84 LOAD_FAST=85 LOAD_FAST=87 LOAD_FAST,LOAD_FAST=88
    LOAD_GLOBAL=91+4 NESTED=94 BRANCH=97 BRANCH=98 BRANCH=99 BRANCH=100 RETURN_CONST=103 STORE_FAST=110
    STORE_FAST,LOAD_FAST=111 STORE_FAST,STORE_FAST=112 SWAP=115 UNPACK_SEQUENCE=117+1 NOP=149
"""
_3_14 = """
    BINARY_SLICE=1 CALL_FUNCTION_EX:0=4 LOOP=16 NOP=27 POP_TOP=31 NOP=33 RETURN_VALUE=35 BRANCH=39 UNARY_INVERT=40
    UNARY_NEGATIVE=41 BINARY_OP=44+5 BUILD_LIST=46 BUILD_SLICE=49 BUILD_TUPLE=51 CALL=52+3 CALL_INTRINSIC_1=53
    CALL_KW=55+3 COMPARE_OP=56+1 COPY=59 NOP=60 EXTENDED_ARG=69 IMPORT=73 BRANCH=74 LIST_APPEND=78 LIST_EXTEND=79
    LOAD_ATTR=80+9 LOAD_CONST=82 LOAD_DEREF=83 LOAD_FAST=84 LOAD_FAST=86 LOAD_FAST,LOAD_FAST=87 LOAD_FAST=88
    LOAD_FAST,LOAD_FAST=89 LOAD_GLOBAL=92+4 LOAD_SMALL_INT=94 NESTED=97 BRANCH=100 BRANCH=101 BRANCH=102 BRANCH=103
    STORE_FAST=112 STORE_FAST,LOAD_FAST=113 STORE_FAST,STORE_FAST=114 SWAP=117 UNPACK_SEQUENCE=119+1 NOP=128
"""
# A file does not say which Python wrote it. The layout, the opcodes and the lengths of the caches do.
VERSIONS = (
    Version(UNTIL_3_7, _UNTIL_3_10),
    Version(UNTIL_3_10, _UNTIL_3_10),
    Version(SINCE_3_11, _3_11, 1),
    Version(SINCE_3_11, _3_12, 1, 1, 4),
    Version(SINCE_3_11, _3_13, 1, 1, 5),
    Version(SINCE_3_11, _3_14, 1, 1, 5),
)
NESTED_FUNCTION = "a nested function or a comprehension"
_REFUSED = {"BRANCH": "a branch", "IMPORT": "an import", "LOOP": "a loop", "NESTED": NESTED_FUNCTION}


class Instruction(NamedTuple):
    name: str
    argument: int


def decode(code: bytes, version: Version) -> Iterator[Instruction]:
    """Yield the instructions. An error is raised only when its place is reached, so the caller can count the steps."""
    opcodes = {}
    for entry in version.opcodes.split():
        name, _, numbers = entry.partition("=")
        number, _, words = numbers.partition("+")
        opcodes[int(number)] = (name, int(words or 0))
    shifts = {
        "LOAD_GLOBAL": version.global_shift,
        "LOAD_ATTR": version.attribute_shift,
        "COMPARE_OP": version.comparison_shift,
    }
    position = extension = 0
    for _ in range(MAX_INSTRUCTIONS):
        if position + 2 > len(code) or code[position] not in opcodes:
            raise Unreadable("an instruction that is not arithmetic, indexing, an assignment to a name or a call")
        (name, caches), argument = opcodes[code[position]], extension | code[position + 1]
        if name in _REFUSED:
            yield Instruction("NOP", 0)
            raise Unreadable(_REFUSED[name])
        cache, position = code[position + 2 : position + 2 + 2 * caches], position + 2 + 2 * caches
        if any(cache):
            raise Unreadable("an instruction without its cache")
        extension = (argument & 0xFFFF) << 8 if name == "EXTENDED_ARG" else 0
        if "," in name:
            yield from map(Instruction, name.split(","), divmod(argument, 16))
        elif name != "EXTENDED_ARG":
            name, _, fixed = name.partition(":")
            yield Instruction(name, int(fixed) if fixed else argument >> shifts.get(name, 0))
    raise Unreadable(f"more than {MAX_INSTRUCTIONS} instructions")
