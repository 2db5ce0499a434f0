"""Makes testdata/surgery/ with TensorFlow: a SavedModel with its fingerprint.pb."""

import shutil
from pathlib import Path

import tensorflow as tf

FOLDER = Path(__file__).parent / "surgery"


class Scorer(tf.Module):
    """Its keys `x` and `x2`, and the attributes `T` and `Tidx`, show whether maps are sorted as TensorFlow does."""

    def __init__(self):
        self.weights = tf.Variable([1.0, 2.0, 3.0])

    @tf.function(input_signature=[tf.TensorSpec([3], name="x"), tf.TensorSpec([3], name="x2")])
    def score(self, x, x2):
        return {"y": x * self.weights + x2, "y_total": tf.reduce_sum(x)}


if __name__ == "__main__":
    shutil.rmtree(FOLDER, ignore_errors=True)
    scorer = Scorer()
    tf.saved_model.save(scorer, str(FOLDER / "scorer"), signatures={"serving_default": scorer.score})
