"""Records small graphs with control flow, in TensorFlow 1's and 2's forms, and TensorFlow's outputs for them.

Run it with TensorFlow installed: python testdata/make_control_flow.py
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
from tensorflow.python.ops import gen_list_ops, list_ops

v1 = tf.compat.v1
F = tf.float32
CASES = {}
rng = np.random.default_rng(0)


def noise(*shape):
    return rng.normal(size=shape).astype(np.float32)


def case(*runs, versions=(1, 2)):
    """Each run is a tuple of inputs. A dimension that differs between runs is unknown in the graph."""

    def register(build):
        for version in versions:
            CASES[f"{build.__name__}-v{version}"] = (build, version, runs)

    return register


def repeat(count, step, *start, shapes=None):
    invariants = shapes and [tf.TensorShape([]), *map(tf.TensorShape, shapes)]
    return tf.while_loop(lambda i, *_: i < count, lambda i, *xs: [i + 1, *step(i, *xs)], [0, *start], invariants)[1:]


SIGNS = [(np.abs(noise(2, 3)),), (-np.abs(noise(2, 3)),), (np.abs(noise(4, 3)),), (-np.abs(noise(1, 3)),)]
COUNTS = [(noise(2, 3), 3), (noise(4, 3), 0), (noise(1, 3), 1), (noise(2, 3), 4)]
SEQUENCES = [(noise(4, 2, 3),), (noise(1, 5, 3),), (noise(7, 1, 3),)]
LONG = [(noise(steps, batch, 3),) for steps, batch in [(3, 2), (64, 1), (150, 2), (129, 1), (1, 1)]]
WEIGHTS = noise(3, 3) / 2


def positive(x):
    return tf.reduce_sum(x) > 0


@case(*SIGNS)
def cond_with_weights(x):
    weights = tf.constant(WEIGHTS)
    return [tf.cond(positive(x), lambda: x @ weights, lambda: -x)]


@case(*SIGNS)
def cond_results_are_inputs_constants_and_twins(x):
    y = x * 2

    def then():
        z = x + 1
        return [z, z, x, tf.constant([1.0, 2.0]), y]

    return tf.cond(positive(x), then, lambda: [y, x, x - 1, x[0, :2], y])


@case(*SIGNS)
def cond_results_are_shapes(x):
    def then():
        return [tf.shape(x), tf.shape(x)[0] * 2, tf.fill(tf.shape(x), 1.0), tf.shape(x)[0] > 2]

    return tf.cond(positive(x), then, lambda: [tf.shape(x) + 1, tf.size(x), tf.zeros_like(x), x[0, 0] > 0])


@case(*SIGNS)
def cond_shapes_differ(x):
    return [tf.cond(positive(x), lambda: tf.concat([x, x], 0), lambda: x[:1]) + 1]


@case(*SIGNS)
def cond_nested(x):
    p, q = positive(x), tf.shape(x)[0] > 1

    def then():
        return tf.cond(q, lambda: tf.cond(p, lambda: x + 1, lambda: x + 2), lambda: x + 3)

    first = tf.cond(p, then, lambda: tf.cond(q, lambda: x * 4, lambda: x * 5))
    return [tf.cond(p, lambda: first * first, lambda: first - x)]


@case((noise(6),), (noise(5),), (noise(1),), (noise(2),))
def cond_guards_a_shape(x):
    return [tf.cond(tf.size(x) % 2 < 1, lambda: tf.reduce_sum(tf.tanh(tf.reshape(x, [-1, 2])), 1), lambda: x)]


@case(*SIGNS)
def cond_with_assert(x):
    with tf.control_dependencies([tf.debugging.Assert(tf.size(x) > 0, [x])]):
        return [x + 1]


@case((noise(3), 0), (noise(3), 2), (noise(3), 3), (noise(3), -1), (noise(3), 9), (noise(3), 1))
def switch_case(x, index):
    return [tf.switch_case(index, [lambda k=k: x * float(k) + 1 for k in range(5)])]


@case(*COUNTS)
def loop_swaps(x, n):
    return repeat(n, lambda i, a, b, c: [b, c, a], x, x * 2, x * 3)


@case(*COUNTS)
def loop_twins_and_constants(x, n):
    def step(i, a, b, c, d, e):
        return [a + b, a + b, c + 1, 7.0, e + d]

    return repeat(n, step, x, x * 2, x, 1.0, 1.0)


@case(*COUNTS)
def loop_grows_from_empty(x, n):
    (rows,) = repeat(n, lambda i, rows: [tf.concat([rows, x[:1]], 0)], tf.zeros([0, 3]), shapes=[[None, 3]])
    return [tf.concat([rows, x], 0)]


@case(*COUNTS)
def loop_doubles(x, n):
    (y,) = repeat(n, lambda i, y: [tf.concat([y, y + 1], 1)], x, shapes=[[None, None]])
    return [y, tf.shape(y)]


@case(*COUNTS)
def loop_nested(x, n):
    weights = tf.constant(WEIGHTS)

    def inner(j, y):
        return [tf.cond(j % 2 > 0, lambda: tf.tanh(y @ weights), lambda: y + x)]

    return repeat(n, lambda i, y: repeat(i + 1, inner, y), x)


@case(*COUNTS)
def loop_in_cond(x, n):
    return [tf.cond(n > 1, lambda: repeat(n, lambda i, y: [y * 0.5 + x], x)[0], lambda: -x)]


@case(*LONG)
def recurrent(x):
    weights = tf.constant(WEIGHTS)
    return [tf.scan(lambda h, row: tf.tanh(h @ weights + row), x, tf.zeros([tf.shape(x)[1], 3]))]


@case(*LONG)
def recurrent_backwards(x):
    return [tf.scan(lambda h, row: h * 0.5 + row, x, reverse=True)]


@case(*((x, n) for (x,), n in zip(LONG, [2, 0, 70, 129, 1], strict=True)))
def recurrent_stops_early(x, n):
    def step(i, h, states, sums):
        return [h * 0.5 + x[i, 0], states.write(i, h), sums.write(i, tf.reduce_sum(h))]

    arrays = [tf.TensorArray(F, tf.shape(x)[0], element_shape=shape) for shape in ([3], [])]
    h, states, sums = repeat(n, step, tf.ones([3]), *arrays)
    return [h, states.stack(), sums.stack()]


@case((noise(4, 2, 3), noise(2, 3)), (noise(2, 5, 3), noise(5, 3)), (noise(3, 2, 3), noise(2, 3)))
def recurrent_with_given_state(x, state):
    return [tf.scan(lambda h, row: tf.tanh(h + row), x, state)]


@case((noise(3, 2),), (noise(0, 2),), (noise(1, 2),))
def map_of_nothing(x):
    return [tf.map_fn(lambda row: tf.tanh(row) * 2, x)]


@case((noise(3, 2), 0.0), (noise(4, 2), 9.0), (noise(5, 2), -0.5))
def array_of_selections(x, limit):
    def step(i, array):
        return [array.write(i, tf.boolean_mask(x, x[:, 0] > limit + tf.cast(i, F)))]

    return [repeat(3, step, tf.TensorArray(F, 0, dynamic_size=True, infer_shape=False))[0].concat()]


@case((np.array([[True, False], [False, False]]),), (np.array([[False, True]]),))
def map_of_booleans_and_integers(x):
    types = (tf.bool, tf.int64)
    return tf.map_fn(lambda row: (~row, tf.cast(row, tf.int64)[0]), x, fn_output_signature=types)


@case(*SEQUENCES)
def map_nested(x):
    return [tf.map_fn(lambda rows: tf.map_fn(lambda row: row * tf.reduce_sum(rows), rows), x)]


@case(*SEQUENCES)
def array_grows(x):
    start = tf.TensorArray(F, 0, dynamic_size=True)
    (array,) = repeat(tf.shape(x)[0], lambda i, array: [array.write(i, x[i] * 2)], start)
    return [array.stack(), array.size()]


@case(*SEQUENCES)
def array_ragged(x):
    start = tf.TensorArray(F, tf.shape(x)[0], infer_shape=False, clear_after_read=False)
    (array,) = repeat(tf.shape(x)[0], lambda i, array: [array.write(i, x[i % 3 :, 0])], start)
    return [array.concat(), array.read(0), array.read(array.size() - 1)]


@case(*SEQUENCES)
def array_written_in_cond(x):
    def step(i, array):
        return [tf.cond(i % 2 < 1, lambda: array.write(i, x[i, 0]), lambda: array)]

    return [repeat(tf.shape(x)[0], step, tf.TensorArray(F, tf.shape(x)[0], element_shape=[3]))[0].stack()]


@case(*SEQUENCES, versions=[2])
def list_of_unknown_shape_written_in_cond(x):
    def step(i, items):
        return [tf.cond(i % 2 < 1, lambda: list_ops.tensor_list_set_item(items, i, x[i]), lambda: items)]

    (items,) = repeat(tf.shape(x)[0], step, list_ops.tensor_list_reserve(None, tf.shape(x)[0], F))
    return [list_ops.tensor_list_stack(items, F)]


@case(*SEQUENCES)
def array_reads_its_own_writes(x):
    start = tf.TensorArray(F, tf.shape(x)[0] + 1, clear_after_read=False).write(0, x[0])
    return [repeat(tf.shape(x)[0], lambda i, array: [array.write(i + 1, array.read(i) + x[i])], start)[0].stack()]


@case((noise(3, 2), [2, 0, 1]), (noise(3, 4), [1, 2, 0]))
def array_scatter_and_gather(x, order):
    array = tf.TensorArray(F, 4, clear_after_read=False).scatter(order, x).write(3, x[0] * 2)
    return [array.gather([3, 1]), array.stack()]


@case((noise(6, 2), [1, 3, 2]), (noise(4, 2), [2, 1, 1]))
def array_split(x, lengths):
    array = tf.TensorArray(F, 3, infer_shape=False, clear_after_read=False).split(x, lengths)
    return [array.read(1), array.concat()]


@case(*SEQUENCES, versions=[2])
def list_push_and_pop(x):
    start = list_ops.empty_tensor_list(None, F)
    (items,) = repeat(tf.shape(x)[0], lambda i, items: [list_ops.tensor_list_push_back(items, x[i] + 1)], start)
    items, last = list_ops.tensor_list_pop_back(list_ops.tensor_list_push_back(items, x[0]), F)
    both = gen_list_ops.tensor_list_concat_lists(items, list_ops.tensor_list_from_tensor(x, None), element_dtype=F)
    return [list_ops.tensor_list_stack(both, F), last, list_ops.tensor_list_length(items)]


@case((noise(3, 2), 5), (noise(4, 2), 2), versions=[2])
def list_resize(x, n):
    items = list_ops.tensor_list_resize(list_ops.tensor_list_from_tensor(x, [2]), n)
    return [list_ops.tensor_list_stack(items, F), list_ops.tensor_list_element_shape(items, tf.int32)]


@case((noise(2, 3), [2, 3]), (noise(4, 3), [4, 3]), versions=[2])
def list_with_computed_element_shape(x, shape):
    items = list_ops.tensor_list_reserve(shape, 3, F)
    written = list_ops.tensor_list_set_item(items, 1, x)
    return [list_ops.tensor_list_get_item(items, 0, F), list_ops.tensor_list_stack(written, F)]


@case((noise(3, 2), [4, 0, 1]), (noise(2, 2), [1, 2]), versions=[2])
def list_scatter(x, indices):
    return [list_ops.tensor_list_stack(list_ops.tensor_list_scatter(x, indices, [2]), F)]


def as_array(x):
    return x if isinstance(x, np.ndarray) else np.array(x, np.float32 if isinstance(x, float) else np.int32)


def record(name, build, version, runs):
    (v1.enable_control_flow_v2 if version == 2 else v1.disable_control_flow_v2)()
    runs = [[as_array(x) for x in run] for run in runs]
    arrays = {}
    with tf.Graph().as_default() as graph:
        inputs = []
        for index, examples in enumerate(zip(*runs, strict=True)):
            sizes = zip(*(example.shape for example in examples), strict=True)
            shape = [size[0] if len(set(size)) == 1 else None for size in sizes]
            inputs.append(v1.placeholder(examples[0].dtype, shape, f"x{index}"))
        outputs = [tf.identity(y, f"y{index}") for index, y in enumerate(build(*inputs))]
        arrays[f"{name}.graph"] = np.frombuffer(graph.as_graph_def().SerializeToString(deterministic=True), np.uint8)
        with v1.Session() as session:
            for number, run in enumerate(runs):
                results = session.run(outputs, dict(zip(inputs, run, strict=True)))
                arrays.update({f"{name}.{number}.x{index}": x for index, x in enumerate(run)})
                arrays.update({f"{name}.{number}.y{index}": y for index, y in enumerate(results)})
    return arrays


if __name__ == "__main__":
    v1.disable_eager_execution()
    recorded = {key: array for name, parts in CASES.items() for key, array in record(name, *parts).items()}
    folder = Path(__file__).parent / "control_flow"
    folder.mkdir(exist_ok=True)
    np.savez_compressed(folder / "recorded.npz", **recorded)
