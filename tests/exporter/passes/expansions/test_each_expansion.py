"""Each expansion by itself, against the interpreter's result for the builtin that it replaces."""

import numpy as np
import pytest

from support import assert_same, noise, run, written
from support.builtins import model_of
from tflite_exporter.graph.rewrite import Rules
from tflite_exporter.operators.core.lowerer import Lowerer
from tflite_exporter.passes.expansions import formulas, integer_kernels, movements, products, ranks
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, INT64
from tflite_exporter.schema.ir.graph import TensorType

ROWS, IMAGE, DEEP = 4 * noise(3, 4), noise(1, 3, 4, 6), noise(2, 3, 2, 2, 3)
STEP = TensorType(FLOAT32, (1, 4, 6))
WINDOW = {"strides": (1, 1, 1, 1), "padding": "SAME"}


def same(name, *constants, **options):
    return lambda b, x: b.builtin(name, x, *constants, like=x, **options)


def transposed(**options):
    def build(b, x):
        inputs = [1, 6, 8, 2], noise(2, 3, 3, 6), x, noise(2)
        like = TensorType(FLOAT32, (1, 6, 8, 2))
        return b.builtin("TRANSPOSE_CONV", *inputs, like=like, stride_h=2, stride_w=2, **options)

    return build


def dense(b, x):
    return b.builtin("FULLY_CONNECTED", x, noise(5, 6), like=TensorType(FLOAT32, (1, 3, 4, 5)), keep_num_dims=True)


def scaled(b, x, count):
    return [b.tf.Mul(x, float(factor)) for factor in range(2, count + 2)]


def truth(op):
    return lambda b, x: b.op(op, b.tf.Greater(x, 0.0), [1])


CASES = [
    (formulas._gelu_by_sigmoid, ROWS, same("GELU")),
    (formulas._gelu_by_sigmoid, ROWS, same("GELU", approximate=True)),
    (formulas._hard_swish_by_relu6, ROWS, same("HARD_SWISH")),
    (formulas._clamp_by_bounds, ROWS, same("RELU_0_TO_1")),
    (formulas._clamp_by_bounds, ROWS, same("RELU_N1_TO_1")),
    (formulas._relu6_by_minimum, 3 * ROWS, same("RELU6")),
    (formulas._leaky_relu_by_parts, ROWS, same("LEAKY_RELU", alpha=0.3)),
    (formulas._leaky_relu_by_parts, ROWS, same("PRELU", noise(4))),
    (formulas._activation_afterwards, IMAGE, transposed(fused_activation_function="RELU6")),
    (formulas._bias_afterwards, IMAGE, transposed()),
    (formulas._dense_on_rows, IMAGE, dense),
    (formulas._convolve_group_by_group, IMAGE, lambda b, x: b.tf.Conv2D(x, noise(3, 3, 2, 9), **WINDOW)),
    (formulas._repeat_input_channels, IMAGE, lambda b, x: b.tf.DepthwiseConv2dNative(x, noise(2, 2, 6, 2), **WINDOW)),
    (formulas._ceil_by_floor, ROWS, same("CEIL")),
    (formulas._divide_by_norm, ROWS * [[1], [0], [1]], same("L2_NORMALIZATION")),
    (formulas._subtract_log_of_sum, 30 * ROWS, same("LOG_SOFTMAX")),
    (formulas._normalize_by_band, IMAGE, lambda b, x: b.tf.LRN(x, depth_radius=1, bias=2.0, alpha=0.5, beta=0.75)),
    (formulas._power_by_products, ROWS, same("POW", 5.0)),
    (formulas._fractional_power_by_logarithm, ROWS.clip(0), same("POW", 0.3)),
    (formulas._add_in_turn, ROWS, lambda b, x: b.builtin("ADD_N", *scaled(b, x, 3), like=x)),
    (formulas._neg_and_abs_by_subtraction, ROWS, same("NEG")),
    (formulas._neg_and_abs_by_subtraction, ROWS, same("ABS")),
    (formulas._sign_by_comparisons, ROWS.round(), same("SIGN")),
    (formulas._select_by_broadcasting, ROWS, lambda b, x: b.builtin("SELECT", [True, False, True], x, -ROWS, like=x)),
    (formulas._select_without_broadcasting, ROWS, lambda b, x: b.builtin("SELECT_V2", ROWS[0] > 0, x, 7.0, like=x)),
    (
        formulas._select_integers_by_products,
        np.int32([[5, -2], [0, 9]]),
        lambda b, x: b.tf.SelectV2([True, False], x, -7),
    ),
    (formulas._one_hot_by_comparison, np.int32([[0, 2], [3, 1]]), lambda b, x: b.tf.OneHot(x, 3, 1.0, 0.0)),
    (formulas._one_hot_by_comparison, np.int32([[0, 2], [3, 1]]), lambda b, x: b.tf.OneHot(x, 3, 5.0, 2.0, axis=1)),
    (formulas._any_and_all_by_max_and_min, ROWS + np.float32([[20], [0], [-20]]), truth("Any")),
    (formulas._any_and_all_by_max_and_min, ROWS + np.float32([[20], [0], [-20]]), truth("All")),
    (
        formulas._cast_to_bool_by_comparison,
        ROWS.round(),
        lambda b, x: b.builtin("CAST", x, like=TensorType(BOOL, x.shape)),
    ),
    (movements._by_reshape, IMAGE, lambda b, x: b.builtin("SQUEEZE", x, like=TensorType(FLOAT32, (3, 4, 6)))),
    (movements._by_reshape, ROWS, lambda b, x: b.builtin("EXPAND_DIMS", x, 1, like=TensorType(FLOAT32, (3, 1, 4)))),
    (movements._pack_by_joining, ROWS, lambda b, x: b.tf.Pack(*scaled(b, x, 2), axis=1)),
    (movements._unpack_by_splitting, ROWS, lambda b, x: b.op("Unpack", x, num=4, axis=1)),
    (movements._join_in_batches, ROWS, lambda b, x: b.tf.ConcatV2(*scaled(b, x, 23), 1)),
    (movements._broadcast_by_tiling, ROWS, lambda b, x: b.tf.BroadcastTo(x, [2, 3, 4])),
    (movements._tile_axis_by_axis, ROWS, lambda b, x: b.tf.Tile(x, [2, 3])),
    (movements._gather_by_vector, ROWS, lambda b, x: b.tf.GatherV2(x, b.constant([[2, 0], [1, 1]], INT64), 1)),
    (movements._gather_one_by_slicing, IMAGE, lambda b, x: b.builtin("GATHER", x, 2, axis=1, like=STEP)),
    (movements._transpose_bools_as_floats, ROWS, lambda b, x: b.tf.Transpose(b.tf.Greater(x, 0.0), [1, 0])),
    (ranks._give_equal_ranks, IMAGE, same("MUL", noise(4, 6))),
    (ranks._merge_broadcast_axes, DEEP, same("SUB", noise(3, 2, 1, 1))),
    (ranks._broadcast_first, IMAGE, same("DIV", noise(4, 1))),
    (ranks._merge_reduced_axes, DEEP, lambda b, x: b.tf.Mean(x, [1, 2, 4])),
    (ranks._merge_axes_that_stay_together, DEEP, lambda b, x: b.tf.Transpose(x, [4, 2, 0, 3, 1])),
    (ranks._on_rows, DEEP, lambda b, x: b.tf.Softmax(x)),
    (ranks._join_at_rank_three, DEEP, lambda b, x: b.tf.ConcatV2(*scaled(b, x, 2), 3)),
    (ranks._split_at_rank_three, DEEP, lambda b, x: b.op("Split", 1, x, num_split=3)),
    (ranks._split_at_rank_three, DEEP, lambda b, x: b.op("SplitV", x, [1, 2], -1, num_split=2)),
    (products._matmul_without_adjoints, DEEP, lambda b, x: b.tf.BatchMatMulV2(x, b.tf.Abs(x), adj_y=True)),
    (ranks._merge_unpadded_axes, DEEP, lambda b, x: b.tf.Pad(x, [[0, 0], [0, 0], [1, 2], [0, 0], [0, 0]])),
    (ranks._merge_whole_axes, DEEP, lambda b, x: b.tf.Slice(x, [0, 1, 0, 0, 0], [2, 2, 2, 2, 3])),
    (ranks._merge_whole_axes, DEEP, lambda b, x: b.tf.StridedSlice(x, [1, 2], [2, 0], [1, -1], shrink_axis_mask=1)),
    (
        ranks._add_new_axes_afterwards,
        IMAGE,
        lambda b, x: b.tf.StridedSlice(x, [0, 0, 2, 1], [0, 0, 3, 4], [1, 1, 1, 2], end_mask=1, new_axis_mask=2),
    ),
    (integer_kernels._negate_by_product, ROWS, same("NEG")),
    (integer_kernels._square_by_product, ROWS, same("SQUARE")),
    (integer_kernels._divide_by_product, ROWS, same("DIV", noise(4), fused_activation_function="RELU")),
    (integer_kernels._zeros_by_fill, ROWS, same("ZEROS_LIKE")),
    (integer_kernels._square_a_difference, ROWS, same("SQUARED_DIFFERENCE", noise(4))),
    (integer_kernels._prelu_by_parts, ROWS, same("PRELU", noise(4))),
]
TABLES = Rules(Lowerer, formulas.RULES, movements.RULES, products.RULES, ranks.RULES, integer_kernels.INT16_EXPANSIONS)


@pytest.mark.parametrize(("rule", "x", "build"), CASES, ids=[rule.__name__ for rule, _, _ in CASES])
def test_it_computes_the_same(rule, x, build):
    x = x.astype(np.float32) if x.dtype.kind == "f" else x
    model = model_of(build, x)
    expected = run(written(model), x, xnnpack=False)
    root = model.signatures[0].graph.outputs[0].producer
    assert rule in TABLES.candidates(root)
    once = Rules(Lowerer)
    once.on(root.op)(lambda b, node: rule(b, node) if node is root else None)
    once.apply(model)
    assert not root.in_graph
    for got, wanted in zip(run(written(model), x, xnnpack=False), expected, strict=True):
        assert_same(got, wanted)


def test_every_expansion_has_a_case():
    assert {entry.rule.__name__ for entry in TABLES._entries} == {rule.__name__ for rule, _, _ in CASES}
