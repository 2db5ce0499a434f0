"""Writes testdata/saved_models.zip: small SavedModels, and what TensorFlow computes for a series of calls to each.

Run it with TensorFlow and Keras 3 installed.
"""

import json
import os
import tempfile
import zipfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

v1 = tf.compat.v1
VECTOR = tf.TensorSpec([3], tf.float32)
ROWS = tf.TensorSpec([None, 3], tf.float32)
WORDS = tf.TensorSpec([None], tf.string)
ONE, TWO = [1.0, -2.0, 3.0], [0.5, 4.0, -1.5]


def weights(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def save(module, path, calls, options=None, **functions):
    """`functions` pair each signature's function with its input specs."""
    signatures = {key: tf.function(f).get_concrete_function(*specs) for key, (f, *specs) in functions.items()}
    tf.saved_model.save(module, path, signatures, options)
    loaded = tf.saved_model.load(path)
    return [record(key, feeds, loaded.signatures[key](**as_tensors(loaded, key, feeds))) for key, feeds in calls]


def as_tensors(loaded, key, feeds):
    specs = loaded.signatures[key].structured_input_signature[1]
    return {name: tf.constant(content, specs[name].dtype) for name, content in feeds.items()}


def record(key, feeds, results):
    arrays = {name: np.asarray(result) for name, result in results.items()}
    outputs = {name: (np.char.decode(a.astype("S")) if a.dtype == object else a).tolist() for name, a in arrays.items()}
    return {"signature": key, "inputs": feeds, "outputs": outputs}


def shared_weights(path):
    m = tf.Module()
    m.kernel, m.bias, m.unused = tf.Variable(weights(3, 40)), tf.Variable(weights(40)), tf.Variable(weights(5))
    m.labels = tf.Variable(["cat", "", "fox"])
    calls = [("serving_default", {"x": [ONE, TWO]}), ("linear", {"rows": [TWO]}), ("label", {"at": [2, 1]})]
    return save(
        m,
        path,
        calls,
        serving_default=(lambda x: {"y": tf.nn.relu(x @ m.kernel + m.bias), "twice": x * 2}, ROWS),
        linear=(lambda rows: {"z": rows @ m.kernel}, ROWS),
        label=(lambda at: {"text": tf.gather(m.labels, at)}, tf.TensorSpec([None], tf.int32)),
    )


def sharded(path):
    m = tf.Module()
    m.table = tf.Variable(weights(100, 3))
    policy = tf.train.experimental.MaxShardSizePolicy(max_shard_size=400)
    options = tf.saved_model.SaveOptions(experimental_sharding_callback=policy)
    calls = [("serving_default", {"x": [ONE]})]
    return save(m, path, calls, options, serving_default=(lambda x: {"y": x @ tf.transpose(m.table)}, ROWS))


def counter(path):
    m = tf.Module()
    m.total, m.step, m.calls = tf.Variable(ONE), tf.Variable(0.5), tf.Variable(0)

    def add(x):
        before = m.total.read_value()
        m.total.assign_add(x * m.step)
        m.calls.assign_sub(1)
        return {"before": before, "after": m.total * 2, "calls": m.calls + 0}

    def reset(x):
        m.total.assign(x)
        return {"y": -x}

    calls = [("add", {"x": ONE}), ("add", {"x": TWO}), ("peek", {"x": ONE}), ("reset", {"x": TWO}), ("add", {"x": ONE})]
    return save(m, path, calls, add=(add, VECTOR), reset=(reset, VECTOR), peek=(lambda x: {"y": x + m.total}, VECTOR))


def updates(path):
    m = tf.Module()
    m.rows = tf.Variable(weights(4, 3))
    m.history = tf.Variable(tf.zeros([1, 3]), shape=[None, 3])

    def update(x):
        m.rows.scatter_add(tf.IndexedSlices(tf.stack([x, x]), [1, 1]))
        m.rows.scatter_update(tf.IndexedSlices(2.0, [0]))
        m.rows.scatter_max(tf.IndexedSlices(x[None], [3]))
        m.rows.scatter_nd_sub([[2, 1]], x[:1])
        m.rows[3, 1:].assign(x[:2])
        picked = {"row": m.rows.sparse_read([2]), "item": m.rows.gather_nd([[1, 2]])}
        return {**picked, "all": m.rows + 0, "shape": tf.raw_ops.VariableShape(input=m.rows.handle)}

    def append(x):
        m.history.assign(tf.concat([m.history, x[None]], 0))
        return {"history": m.history + 0}

    calls = [(key, {"x": x}) for key in ("update", "append") for x in (ONE, TWO)]
    return save(m, path, calls, update=(update, VECTOR), append=(append, VECTOR))


def control_flow(path):
    m = tf.Module()
    m.scale, m.total = tf.Variable(TWO), tf.Variable(ONE)

    def reads(x, n):
        for _ in tf.range(n):
            x = x * m.scale if x[0] > 0 else x - m.scale
        return {"y": x}

    def writes(x, n):
        before = m.total + 0
        for i in tf.range(n):
            if i % 2 == 0:
                m.total.assign_add(x * m.scale)
        return {"before": before, "after": m.total + 0}

    count = tf.TensorSpec([], tf.int32)
    calls = [(key, {"x": x, "n": n}) for key in ("reads", "writes") for x, n in ((ONE, 3), ([-1.0, 0.0, 2.0], 2))]
    return save(m, path, calls, reads=(reads, VECTOR, count), writes=(writes, VECTOR, count))


def tables(path):
    m = tf.Module()
    words, numbers = tf.constant(["a", "b", "ü"]), tf.constant([7, -3, 2**40], tf.int64)
    pairs = {
        "word_number": (words, numbers, -1),
        "word_int32": (words, [4, 5, 6], 9),
        "word_float": (words, ONE, 0.25),
        "word_word": (words, ["x", "yy", "z"], "?"),
        "number_word": (numbers, words, "?"),
        "number_number": (numbers, numbers * 2, 0),
        "number_float": (numbers, TWO, -1.0),
    }
    m.tables = {
        name: tf.lookup.StaticHashTable(tf.lookup.KeyValueTensorInitializer(keys, values), default)
        for name, (keys, values, default) in pairs.items()
    }
    m.tables["word_saved"] = tf.lookup.experimental.MutableHashTable(tf.string, tf.int64, -1)
    m.tables["word_saved"].insert(words, numbers)
    m.calls = tf.Variable(0.0)

    def look_up(word, number):
        found = {name: table.lookup(word if name[0] == "w" else number) for name, table in m.tables.items()}
        return {**found, "size": m.tables["word_word"].size(), "calls": m.calls.assign_add(1.0) + 0}

    feeds = [{"word": ["ü", "no", "a"], "number": [[7, 1], [2**40, -3]]}, {"word": ["b"], "number": [[0, 7]]}]
    calls = [("serving_default", feed) for feed in feeds]
    return save(m, path, calls, serving_default=(look_up, WORDS, tf.TensorSpec([None, 2], tf.int64)))


def vocabulary_file(path):
    file = Path(path).with_name("words.txt")
    file.write_bytes(b"red,1.5\r\ngreen,-2\r\nblue,8")
    return str(file)


def vocabulary(path):
    m, file = tf.Module(), vocabulary_file(path)
    read = tf.lookup.TextFileInitializer
    m.lines = tf.lookup.StaticHashTable(read(file, tf.string, -2, tf.int64, -1, value_index_offset=2), -1)
    m.columns = tf.lookup.StaticHashTable(read(file, tf.string, 0, tf.float32, 1, vocab_size=2, delimiter=","), 0.0)
    calls = [("serving_default", {"word": ["green", "green,-2", "blue", "blue,8"]})]
    return save(m, path, calls, serving_default=(lambda word: {"line": m.lines[word], "value": m.columns[word]}, WORDS))


def keras3(path):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input([3]), keras.layers.Dense(3, bias_initializer="ones"), keras.layers.Dense(3)])
    return save(model, path, [("serving_default", {"x": [ONE]})], serving_default=(lambda x: {"y": model(x)}, ROWS))


def session_export(path):
    """TensorFlow 1, in text: reference and partitioned variables, an optimizer, a queue, assets, and two tag sets."""
    with tf.Graph().as_default(), v1.Session() as session:
        x, word = v1.placeholder(tf.float32, [None, 3], "x"), v1.placeholder(tf.string, [None], "word")
        training = v1.placeholder_with_default(False, [], "training")
        parts = v1.fixed_size_partitioner(2, axis=1)
        start = v1.glorot_normal_initializer(seed=1)
        kernel = v1.get_variable("kernel", [3, 130], initializer=start, partitioner=parts, use_resource=False)
        total = v1.Variable(ONE, name="total", use_resource=False)
        shift = v1.Variable(2.0, name="shift", use_resource=False)
        local = v1.Variable(shift * 3, name="local", collections=[v1.GraphKeys.LOCAL_VARIABLES], use_resource=True)
        hidden = tf.identity(x @ tf.convert_to_tensor(kernel)[:, 63:67], "hidden")
        v1.disable_control_flow_v2()
        y = hidden + v1.cond(training, lambda: v1.assign_add(shift, 1.0), lambda: shift + local)
        v1.enable_control_flow_v2()
        v1.train.MomentumOptimizer(0.1, 0.9).minimize(tf.reduce_sum(hidden))
        v1.FIFOQueue(2, [tf.float32]).enqueue(x)
        summed = v1.assign_add(total, tf.reduce_sum(x, 0)) * 2
        read = tf.lookup.TextFileInitializer(vocabulary_file(path), tf.string, 0, tf.int64, -1, delimiter=",")
        index = v1.lookup.StaticHashTable(read, -1).lookup(word)
        main = tf.group(v1.local_variables_initializer(), v1.tables_initializer())
        session.run(v1.global_variables_initializer())
        session.run(main)
        entries = {
            "serving_default": ({"x": x}, {"y": y}),
            "sum": ({"x": x}, {"total": summed}),
            "index": ({"word": word}, {"index": index}),
        }
        signatures = {key: v1.saved_model.predict_signature_def(*entry) for key, entry in entries.items()}
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder = v1.saved_model.Builder(path)
        builder.add_meta_graph_and_variables(session, ["serve"], signatures, assets, main_op=main)
        builder.add_meta_graph(["train", "gpu"], {"only": signatures["sum"]}, assets)
        builder.save(as_text=True)
        calls = [("serving_default", {"x": [ONE]}), ("sum", {"x": [ONE, TWO]}), ("sum", {"x": [TWO]})]
        return [
            record(key, feeds, session.run(entries[key][1], {entries[key][0][name]: feeds[name] for name in feeds}))
            for key, feeds in [*calls, ("index", {"word": ["blue", "pink"]})]
        ]


def write_archive(name, makers):
    target = Path(__file__).resolve().with_name(name)
    with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        # A model records the paths of its assets, so they are relative.
        os.chdir(folder)
        for make in makers:
            path = Path(make.__name__)
            archive.writestr(f"{make.__name__}/calls.json", json.dumps(make(str(path))))
            for file in sorted(filter(Path.is_file, path.rglob("*"))):
                archive.write(file)


if __name__ == "__main__":
    write_archive(
        "saved_models.zip",
        [shared_weights, sharded, counter, updates, control_flow, tables, vocabulary, keras3, session_export],
    )
