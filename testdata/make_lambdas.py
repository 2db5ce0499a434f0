"""Records Lambda functions as each version of Python compiles them, with the outputs that Keras computes.

Run it with TensorFlow and tf_keras installed, and name the interpreters: make_lambdas.py PYTHON...
It writes keras/lambdas.json.xz.
"""

import json
import lzma
import math
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
import tf_keras

# Each defines `f`, which is given a list of two tensors.
READABLE = {
    "arithmetic": "f = lambda p: (-p[0] / 127.5 - 1) ** 2 % 3 + p[1] // 2 * p[0]",
    "comparisons": "f = lambda p: tf.cast((p[0] > 0) & ~(p[1] <= 1) | (p[0] == p[1]) ^ (p[0] >= 2), tf.float32)",
    "slices": "f = lambda p: p[0][:, -1, ::2] + p[1][..., 1:3][:, 0] + p[0][:, None, 1, :2][:, 0] + p[1][1:2, 0, 2:]",
    "backend": "f = lambda p: K.concatenate([K.sqrt(K.sum(p[0], 1, True)), K.clip(p[1], K.epsilon(), 1)], axis=1)",
    "batch_dot": "f = lambda p: K.batch_dot(p[0], K.permute_dimensions(K.l2_normalize(p[1], -1), (0, 2, 1)))",
    "keras_ops": "f = lambda p: keras.ops.concatenate([ops.gelu(p[0]), ops.mean(p[1], (0, 1)) * p[0]], axis=-1)",
    "shapes": "f = lambda p: tf.reshape(p[0], (-1,) + K.int_shape(p[0])[2:]) / math.sqrt(p[1].shape[-1]) * len(p)",
    "unknown_sizes": "f = lambda p: tf.reshape(p[0], [tf.shape(p[1])[0], -1]) / p[0].shape[0]",
    "numpy": "f = lambda p: (p[0] - np.array([1, 2, 3, 4], dtype=np.float32) / 4) * np.sqrt(2 / np.pi)",
    "stars": "f = lambda p: tf.stack([*p, tf.add(*p), sum(p)], 1)",
    "defaults": "f = lambda p, scale=3, shift=0.5: abs(p[0]) * scale + shift",
    "closure": "f = (lambda low, high: lambda p: tf.clip_by_value(p[0], low, high))(-1, 2)",
    "statements": """
def f(p):
    "A docstring."
    a, b = p
    a, b = b, a
    c = d = a @ tf.transpose(b, perm=[0, 2, 1])
    c += 1
    first, second, third = tf.unstack(c * d, axis=2)
    first, second, third = third, first, second
    return first - 2 * second, third
""",
    "many_constants": f"f = lambda p: p[0] + sum([{', '.join(f'abs({n}.5)' for n in range(300))}]) / 1e4",
}
REFUSED = {
    "an import": "def f(p):\n    import os\n    return p",
    "a loop": "def f(p):\n    for x in p:\n        p = x\n    return p",
    "a branch": "f = lambda p: p[0] if len(p) > 1 else p",
    "a nested function": "f = lambda p: tf.map_fn(lambda x: x, p)",
    "the unknown global SIZE": "f = lambda p: p[0] / SIZE",
    "the unknown global os.system": "f = lambda p: os.system(p)",
    "the attribute __class__": "f = lambda p: p.__class__",
}
COMPILE = """
import base64, json, marshal, sys
def stored(source):
    scope = {}
    exec(compile(source, "model.py", "exec"), scope)
    f = scope["f"]
    closure = f.__closure__ and [cell.cell_contents for cell in f.__closure__]
    return [base64.encodebytes(marshal.dumps(f.__code__)).decode(), f.__defaults__, closure]
print(json.dumps({"%d.%d" % sys.version_info[:2]: {name: stored(text) for name, text in json.load(sys.stdin).items()}}))
"""


def outputs(source, inputs):
    scope = {"tf": tf, "K": tf_keras.backend, "keras": keras, "ops": keras.ops, "np": np, "math": math}
    exec(source, scope)
    results = tf_keras.layers.Lambda(scope["f"])(list(map(tf.constant, inputs)))
    return [result.numpy().tolist() for result in tf.nest.flatten(results)]


def main(interpreters):
    inputs = np.random.default_rng(0).integers(-40, 40, (2, 2, 3, 4)).astype(np.float32) / 8
    recorded = {"inputs": inputs.tolist(), "functions": {}, "refused": list(REFUSED)}
    recorded["outputs"] = {name: outputs(source, inputs) for name, source in READABLE.items()}
    for python in interpreters:
        printed = subprocess.check_output([python, "-c", COMPILE], input=json.dumps(READABLE | REFUSED).encode())
        recorded["functions"] |= json.loads(printed)
    (Path(__file__).parent / "keras" / "lambdas.json.xz").write_bytes(lzma.compress(json.dumps(recorded).encode()))


if __name__ == "__main__":
    main(sys.argv[1:])
