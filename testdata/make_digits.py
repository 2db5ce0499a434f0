"""Train the small digit classifier of the README, and record TensorFlow's outputs for it.

Needs tensorflow-cpu, scikit-learn and Pillow. The data is "Optical Recognition of Handwritten Digits" by E. Alpaydin
and C. Kaynak (UCI Machine Learning Repository, CC BY 4.0), as scikit-learn ships it.
"""

from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from PIL import Image
from sklearn.datasets import load_digits
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

HERE = Path(__file__).parent
HELD_OUT = 200
NAMES = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def build():
    return keras.Sequential(
        [
            keras.Input((8, 8, 1)),
            layers.Conv2D(8, 3, padding="same", use_bias=False),
            layers.BatchNormalization(momentum=0.9),
            layers.ReLU(6),
            layers.SeparableConv2D(16, 3, padding="same", activation="relu"),
            layers.MaxPooling2D(),
            layers.Flatten(),
            layers.Dense(10, activation="softmax"),
        ]
    )


def freeze(model):
    @tf.function(input_signature=[tf.TensorSpec((None, 8, 8, 1), tf.float32, "image")])
    def serve(image):
        return tf.identity(model(image), "digit")

    graph_def = convert_variables_to_constants_v2(serve.get_concrete_function()).graph.as_graph_def()
    return tf.compat.v1.graph_util.extract_sub_graph(graph_def, ["digit"])


def write_examples(images, labels):
    """The names of the classes, and the first held-out seven as a picture."""
    (HERE / "digit_labels.txt").write_text("\n".join(NAMES) + "\n")
    pixels = np.rint(255 * images[labels == 7][0, :, :, 0]).astype(np.uint8)
    Image.fromarray(pixels).resize((64, 64), Image.Resampling.NEAREST).save(HERE / "seven.png", optimize=True)


def main():
    keras.utils.set_random_seed(0)
    digits = load_digits()
    order = np.random.default_rng(0).permutation(len(digits.target))
    images, labels = (digits.images[order, ..., None] / 16).astype(np.float32), digits.target[order]
    model = build()
    model.compile("adam", "sparse_categorical_crossentropy")
    model.fit(images[HELD_OUT:], labels[HELD_OUT:], epochs=40, batch_size=32, verbose=0)
    images, labels = images[:HELD_OUT], labels[:HELD_OUT]
    scores = model(images).numpy()
    print(f"accuracy on {HELD_OUT} held-out images: {np.mean(scores.argmax(1) == labels):.3f}")
    (HERE / "digits.pb").write_bytes(freeze(model).SerializeToString())
    np.savez_compressed(HERE / "digits.npz", image=images, label=labels.astype(np.uint8), digit=scores)
    write_examples(images, labels)


if __name__ == "__main__":
    main()
