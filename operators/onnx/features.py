"""The preprocessing and linear models of scikit-learn's pipelines, on numbers."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce

import numpy as np

from tflite_exporter.operators.onnx.indices import as_indices
from tflite_exporter.operators.onnx.normalization import lp_normalization
from tflite_exporter.operators.onnx.table import ML, Floats, Ints, Strings, check_choice, choose, operator, refuse
from tflite_exporter.operators.onnx.tensor import Tensor, concat, divide_unless_zero, full, tensor, tf, where
from tflite_exporter.schema.errors import InvalidNode, Unsupported
from tflite_exporter.schema.ir.dtypes import FLOAT32, INT64, STRING

_TRANSFORMS: dict[str, Callable[[Tensor], Tensor]] = {
    "NONE": tf.Identity,
    "SOFTMAX": tf.Softmax,
    "LOGISTIC": tf.Sigmoid,
}


def _rows(x: Tensor) -> Tensor:
    return x.unsqueeze(0) if x.rank == 1 else x


@operator("ArrayFeatureExtractor", ML)
def _array_feature_extractor(x: Tensor, indices: Tensor) -> Tensor:
    return _rows(x).take(as_indices(indices).reshape(-1), -1)


@operator("Binarizer", ML)
def _binarizer(x: Tensor, *, threshold: float = 0.0) -> Tensor:
    return (x.cast(FLOAT32) > threshold).cast(x.dtype)


@operator("Scaler", ML, keeps_types=True)
def _scaler(x: Tensor, *, offset: Floats = (0.0,), scale: Floats = (1.0,)) -> Tensor:
    return (x.cast(FLOAT32) - offset) * scale


@operator("Normalizer", ML, keeps_types=True)
def _normalizer(x: Tensor, *, norm: str = "MAX") -> Tensor:
    check_choice("norm", norm, "MAX", "L1", "L2")
    x = x.cast(FLOAT32)
    if norm == "MAX":
        return divide_unless_zero(x, tf.Max(x, [-1], keep_dims=True))
    return lp_normalization(x, p=1 if norm == "L1" else 2)


@operator("Imputer", ML)
def _imputer(
    x: Tensor,
    *,
    imputed_value_floats: Floats = (),
    imputed_value_int64s: Ints = (),
    replaced_value_float: float = 0.0,
    replaced_value_int64: int = 0,
) -> Tensor:
    if x.dtype.is_integer:
        return where(x.equals(replaced_value_int64), imputed_value_int64s, x)
    missing = tf.IsNan(x) if np.isnan(replaced_value_float) else x.equals(replaced_value_float)
    return where(missing, imputed_value_floats, x)


@operator("OneHotEncoder", ML, ignores="zeros", keeps_types=True)
def _one_hot_encoder(x: Tensor, *, cats_int64s: Ints = (), cats_strings: Strings = ()) -> Tensor:
    keys = x if x.dtype is STRING else x.cast(INT64)
    return keys.unsqueeze(-1).equals(cats_strings if x.dtype is STRING else cats_int64s).cast(FLOAT32)


def _linear(x: Tensor, coefficients: Floats, intercepts: Floats) -> Tensor:
    x = _rows(x).cast(FLOAT32)
    return x @ np.reshape(coefficients, (-1, int(x.shape[-1]))).T + (intercepts or 0)


@operator("LinearRegressor", ML, ignores="targets", keeps_types=True)
def _linear_regressor(
    x: Tensor, *, coefficients: Floats, intercepts: Floats = (), post_transform: str = "NONE"
) -> Tensor:
    check_choice("post_transform", post_transform, "NONE")
    return _linear(x, coefficients, intercepts)


@operator("LinearClassifier", ML, ignores="multi_class", keeps_types=True)
def _linear_classifier(
    x: Tensor,
    *,
    coefficients: Floats,
    intercepts: Floats = (),
    classlabels_ints: Ints = (),
    classlabels_strings: Strings = (),
    post_transform: str = "NONE",
) -> tuple[Tensor, Tensor]:
    scores = _linear(x, coefficients, intercepts)
    labels = tensor(classlabels_strings, STRING) if classlabels_strings else tensor(classlabels_ints, INT64)
    if labels.size != scores.shape[1] or labels.size == 1:
        raise Unsupported("it needs coefficients for each of two classes or more")
    return labels.take(tf.ArgMax(scores, 1)), choose("post_transform", post_transform, _TRANSFORMS)(scores)


@operator("ZipMap", ML, ignores="classlabels_int64s classlabels_strings")
def _zip_map(x: Tensor) -> Tensor:
    raise Unsupported(f"TFLite has no maps; its input {x.value.name!r} has the same numbers")


@operator("TfIdfVectorizer")
def _tf_idf_vectorizer(
    x: Tensor,
    *,
    min_gram_length: int,
    max_gram_length: int,
    max_skip_count: int,
    mode: str,
    ngram_counts: Ints,
    ngram_indexes: Ints,
    pool_int64s: Ints = (),
    pool_strings: Strings = (),
    weights: Floats = (),
) -> Tensor:
    check_choice("mode", mode, "TF", "IDF", "TFIDF")
    refuse(pool_strings=pool_strings)
    rows, counts = _rows(x).cast(INT64), []
    for length, pool in enumerate(np.split(np.array(pool_int64s, np.int64), ngram_counts[1:]), 1):
        grams = pool.reshape(-1, length)
        total = full([rows.shape[0], len(grams)], 0, FLOAT32)
        gaps = range(1, 2 if length == 1 else min(max_skip_count, int(rows.shape[1])) + 2)
        for gap in gaps if min_gram_length <= length <= max_gram_length else ():
            words = [rows[:, at * gap : (at + 1 - length) * gap or None, None] for at in range(length)]
            hits = reduce(tf.LogicalAnd, [word.equals(grams[:, at]) for at, word in enumerate(words)])
            total = total + hits.cast(FLOAT32).sum(1)
        counts.append(total)
    if min(ngram_indexes, default=-1) < 0:
        raise InvalidNode("its ngram_indexes must not be empty or negative")
    y = tf.UnsortedSegmentSum(concat(counts, 1).transpose(1, 0), ngram_indexes, max(ngram_indexes) + 1).transpose(1, 0)
    y = tf.Minimum(y, 1) if mode == "IDF" else y
    y = y * weights if weights and mode != "TF" else y
    return y.squeeze(0) if x.rank == 1 else y
