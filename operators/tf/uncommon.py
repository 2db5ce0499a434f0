"""The families that most models do without. They are imported when an operator is first missed."""

from tflite_exporter.operators.tf.array import diagonals, reversing, scattering, searching, sparse
from tflite_exporter.operators.tf.control import remote_graph, tensor_arrays
from tflite_exporter.operators.tf.image import (
    colors,
    combined_suppression,
    crop_and_resize,
    detection,
    resampling,
    suppression,
    warping,
)
from tflite_exporter.operators.tf.math import (
    bitwise,
    complex_numbers,
    gradients,
    linear_algebra,
    random_numbers,
    scans,
    segments,
    stateless_random,
)
from tflite_exporter.operators.tf.nn import (
    ctc,
    cudnn,
    fake_quantization,
    layer_gradients,
    quantized_types,
    recurrent_cells,
)
from tflite_exporter.operators.tf.signal import audio, fourier
from tflite_exporter.operators.tf.state import generators, optimizers, tables
from tflite_exporter.operators.tf.text import strings
