"""StringLookup and IntegerLookup, as tables that the model's initializer fills."""

from __future__ import annotations

from typing import Any

import numpy as np

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    expect_one_of,
)
from tflite_exporter.readers.keras.kinds import layer
from tflite_exporter.readers.keras.layers.preprocessing import encoded
from tflite_exporter.readers.keras.signatures import not_understood
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.constant import Constant
from tflite_exporter.schema.ir.graph import Value


def _stored_tokens(call: LayerCall, vocabulary: Any, token_class: type) -> list[Any]:
    """A vocabulary that was given is in the configuration, and one that was adapted is among an archive's assets."""
    if vocabulary is None and call.layer.original.vocabulary is not None:
        vocabulary = list(map(token_class, call.layer.original.vocabulary.rstrip("\n").split("\n")))
    tokens = vocabulary.tolist() if isinstance(vocabulary, np.ndarray) else vocabulary
    if type(tokens) is not list:
        raise Unsupported("the file does not hold its vocabulary; save the model as .keras, or export a SavedModel")
    if not all(type(token) is token_class for token in tokens):
        raise InvalidNode("its vocabulary has tokens of another type")
    return tokens


def _look_up(call: LayerCall, x: Value, entries: dict[Any, Any], default: Any) -> Value:
    value_type = dtypes.STRING if isinstance(default, str) else dtypes.INT64
    names, setup = call.assembly.variable_names, call.assembly.initializer
    is_new = call.layer.original not in names
    name = names.setdefault(call.layer.original, f"{call.scope}/table_{len(names)}")
    attrs = {"shared_name": name, "key_dtype": x.dtype, "value_dtype": value_type}
    if is_new:
        setup.scope = call.scope
        keys, values = Constant.of(list(entries), x.dtype), Constant.of(list(entries.values()), value_type)
        setup.op("LookupTableImportV2", setup.tf.HashTableV2(**attrs), setup.constant(keys), setup.constant(values))
    return call.tf.LookupTableFindV2(call.tf.HashTableV2(**attrs), x, call.b.constant(default, value_type))


@layer(
    "StringLookup",
    "IntegerLookup",
    casts="none",
    ignores=["has_input_vocabulary", "vocabulary_dtype", "vocabulary_size"],
)
def _lookup(
    call: LayerCall,
    inputs: Value,
    *,
    num_oov_indices: int,
    mask_token: str | int | None,
    oov_token: str | int | None,
    vocabulary: Any = None,
    max_tokens: int | None = None,
    invert: bool = False,
    output_mode: str = "int",
    sparse: bool = False,
    pad_to_max_tokens: bool = False,
    oov_method: str = "floormod",
    encoding: str | None = None,
) -> Value:
    """The indices are those of the mask, of the buckets for unknown tokens, and of the vocabulary, in that order."""
    tf, token_class = call.tf, str if call.layer.class_name == "StringLookup" else int
    expect_one_of("encoding", encoding, None, "utf-8")
    if not 0 <= num_oov_indices < 2**20 or not {type(mask_token), type(oov_token)} <= {token_class, type(None)}:
        raise InvalidNode("its num_oov_indices, mask_token or oov_token cannot be that")
    masks = [mask_token] if mask_token is not None and output_mode == "int" else []
    special, tokens = masks + [oov_token] * num_oov_indices, _stored_tokens(call, vocabulary, token_class)
    tokens = tokens[len(special) :] if tokens[: len(special)] == special else tokens
    indices = {token: index for index, token in enumerate(tokens, len(special))}
    if mask_token is not None:
        indices[mask_token] = 0 if masks else -2
    if (inputs.dtype is dtypes.STRING) != (token_class is str and not invert):
        raise InvalidNode(f"it cannot look up {inputs.dtype}")
    x = inputs if inputs.dtype is dtypes.STRING else call.b.cast(inputs, dtypes.INT64)
    if invert:
        if oov_token is None:
            raise InvalidNode("its oov_token is missing")
        return _look_up(call, x, {index: token for token, index in indices.items()}, oov_token)
    if num_oov_indices > 1 and (token_class is str or oov_method != "floormod"):
        raise not_understood("hashing unknown tokens into several buckets")
    y = _look_up(call, x, indices, len(masks) if num_oov_indices == 1 else -1)
    if num_oov_indices > 1:
        y = tf.SelectV2(tf.Equal(y, -1), tf.AddV2(tf.FloorMod(x, num_oov_indices), len(masks)), y)
    if output_mode == "int":
        return y
    depth = max_tokens if pad_to_max_tokens and max_tokens else len(special) + len(tokens)
    y = encoded(call, call.b.cast(y, dtypes.INT32), output_mode, depth, sparse)
    return call.b.cast(y, dtypes.INT64) if call.keras3 else y
