"""Write schema/tensorflow/signatures.txt from the operator registry of the installed TensorFlow."""

from pathlib import Path

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session as session

HEADER = f"""# The inputs and outputs of each operator in TensorFlow {tf.__version__}, by scripts/record_signatures.py.
# name, [stateful], inputs | outputs | attributes.
# An attribute is name:kind, and then = if it has a default. Only the defaults of types are given.
# A type is a TensorFlow DataType number or an attribute;
# N*T is a list of N tensors of type T, and *T a list with one tensor for each type in T.
"""


def describe(argument):
    if argument.type_list_attr:
        return f"{argument.name}:*{argument.type_list_attr}"
    count = f"{argument.number_attr}*" if argument.number_attr else ""
    return f"{argument.name}:{count}{argument.type_attr or argument.type}"


def describe_attribute(attribute):
    kind = attribute.type.replace("list(", "[").replace(")", "]")
    default = f"={attribute.default_value.type or ''}" if attribute.HasField("default_value") else ""
    return f"{attribute.name}:{kind}{default}"


def line(op):
    attributes = map(describe_attribute, op.attr)
    words = [op.name, *["stateful"] * op.is_stateful, *map(describe, op.input_arg), "|", *map(describe, op.output_arg)]
    return " ".join([*words, "|", *attributes])


def main():
    ops = op_def_pb2.OpList.FromString(session.TF_GetBuffer(session.TF_GetAllOpList())).op
    lines = sorted(line(op) for op in ops if not op.name.startswith("_Mkl"))
    (Path(__file__).parent.parent / "schema/tensorflow/signatures.txt").write_text(HEADER + "\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
