"""Recurrent layers in the graphs that Keras itself builds, against Keras, on successive calls."""

import numpy as np
import pytest

from support import noise, operator_counts
from support.recurrent import FUSED, in_one_interpreter, least_snr
from tflite_exporter import convert

tf = pytest.importorskip("tensorflow")


def exported(version, build, batch, folder):
    keras = pytest.importorskip({2: "tf_keras", 3: "keras"}[version])
    model = keras.Sequential([keras.Input((5, 3), batch_size=batch), *build(keras.layers)])
    model.set_weights([noise(*w.shape, seed=at) / 2 for at, w in enumerate(model.get_weights())])
    if version == 2:
        function = tf.function(lambda x: model(x), input_signature=[tf.TensorSpec((batch, 5, 3))])
        tf.saved_model.save(model, folder, signatures=function)
    else:
        model.export(folder, verbose=False, input_signature=[tf.TensorSpec((batch, 5, 3))])
    inputs = [noise(2, 5, 3, seed=seed) * np.float32([1, 0, 1, 1, 0])[:, None] for seed in range(3)]
    result = convert(folder, signatures=["serving_default"])
    assert least_snr(in_one_interpreter(result), [([x], [model(x).numpy()]) for x in inputs]) > 100
    return operator_counts(result)


@pytest.mark.parametrize("version", [2, 3])
def test_lstms_fuse(version, tmp_path):
    def build(layers):
        return [
            layers.Bidirectional(layers.LSTM(4, return_sequences=True, dropout=0.1, recurrent_dropout=0.1)),
            layers.RNN([layers.LSTMCell(3, use_bias=False), layers.LSTMCell(5)], return_sequences=True),
            layers.LSTM(4, stateful=True, go_backwards=True),
        ]

    counts = exported(version, build, 2, tmp_path)
    assert counts[FUSED] == 5 and not {"WHILE", "VAR_HANDLE"} & counts.keys()


@pytest.mark.parametrize("version", [2, 3])
def test_a_masked_layer_computes_its_cell_once(version, tmp_path):
    counts = exported(version, lambda layers: [layers.Masking(), layers.GRU(4)], None, tmp_path)
    assert (counts["FULLY_CONNECTED"], counts["TANH"], "DYNAMIC_UPDATE_SLICE" in counts) == (2, 1, False)
