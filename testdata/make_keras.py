"""Records small models of every layer, with the outputs that Keras 2 and Keras 3 compute for them.

Run it with TensorFlow, keras, tf_keras, scipy and tensorflow-model-optimization installed.
It writes keras/keras2.zip and keras/keras3.zip, which hold for each model
NAME.h5, NAME.keras and NAME.npz. The last has `in_RUN_INDEX` and `out_RUN_INDEX` for each run.
With the names of models as arguments, it records only those again.
"""

import io
import os
import re
import sys
import tempfile
import zipfile
from pathlib import Path

os.environ["TF_USE_LEGACY_KERAS"] = "1"

import keras
import numpy as np
import tensorflow as tf
import tf_keras

sys.path.insert(0, str(Path(__file__).parent))
from keras_models import MODELS


class Kit:
    """What a model's function builds with."""

    def __init__(self, package):
        self.keras, self.layers, self.v3 = package, package.layers, package is keras
        self.examples = []
        # A model narrows these where Keras cannot save it in both.
        self.suffixes = ("h5", "keras")
        self.random = np.random.default_rng(0)

    def input(self, *shape, below=None, padded=False, batch=None, dtype=None, name=None):
        """With `below` it holds whole numbers. With `padded`, some of its time steps are zeros."""

        def example(run):
            sizes = [batch or 2 + run, *(5 + run if size is None else size for size in shape)]
            values = self.random.integers(1, below, sizes) if below else self.random.normal(size=sizes) * 2
            if padded:
                values[0, -2:] = values[1, 0] = values[1, self.random.integers(2, 4)] = 0
            return values.astype(tensor.dtype if self.v3 else tensor.dtype.name)

        dtype = dtype or ("int32" if below else "float32")
        tensor = self.keras.Input(shape, batch_size=batch, dtype=dtype, name=name or f"x{len(self.examples)}")
        self.examples.append((tensor, example))
        return tensor


def record(package, build, folder):
    package.backend.clear_session()
    kit = Kit(package)
    built = build(kit)
    if built is None:
        return
    inputs = [tensor for tensor, _ in kit.examples]
    model = built if isinstance(built, package.Model) else package.Model(inputs, tf.nest.flatten(built))
    # A vocabulary of Keras 2 is among the weights, and has no shape.
    for weight in (weight for weight in model.weights if hasattr(weight, "shape")):
        values = kit.random.integers(-40, 41, weight.shape) / 64
        if re.search("variance|_max:|_min:", weight.name):
            values = (abs(values) + 0.25) * (-1 if "_min:" in weight.name else 1)
        elif weight.name.endswith("/mask:0"):
            values = values > 0
        weight.assign(np.asarray(values, weight.numpy().dtype))
    for layer in model.layers:
        if hasattr(layer, "finalize_state"):
            layer.finalize_state()
    for suffix in kit.suffixes:
        model.save(folder / f"{build.__name__}.{suffix}")
    arrays = {}
    for run in range(2):
        feeds = [example(run) for _, example in kit.examples]
        takes_names = len(feeds) > 1 and isinstance(model.input, dict)
        given = dict(zip(model.input, feeds, strict=True)) if takes_names else feeds
        results = model(tf.nest.map_structure(tf.constant, given if len(feeds) > 1 else feeds[0]), training=False)
        arrays |= {f"in_{run}_{index}": feed for index, feed in enumerate(feeds)}
        arrays |= {f"out_{run}_{index}": result.numpy() for index, result in enumerate(tf.nest.flatten(results))}
    np.savez(folder / f"{build.__name__}.npz", **arrays)


def main(chosen):
    for version, package in ((2, tf_keras), (3, keras)):
        packed, path_of_archive = io.BytesIO(), Path(__file__).parent / "keras" / f"keras{version}.zip"
        with tempfile.TemporaryDirectory() as folder, zipfile.ZipFile(packed, "w", zipfile.ZIP_LZMA) as archive:
            if chosen:
                zipfile.ZipFile(path_of_archive).extractall(folder)
            for build in MODELS:
                if not chosen or build.__name__ in chosen:
                    record(package, build, Path(folder))
            for path in sorted(Path(folder).iterdir()):
                archive.write(path, path.name)
        path_of_archive.write_bytes(packed.getvalue())


if __name__ == "__main__":
    main(sys.argv[1:])
