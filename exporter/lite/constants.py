"""`tf.compat.v1.lite.constants`, with NumPy's types."""

import numpy as np

FLOAT = np.float32
FLOAT16 = np.float16
INT8 = np.int8
INT16 = np.int16
INT32 = np.int32
INT64 = np.int64
QUANTIZED_UINT8 = np.uint8
STRING = np.bytes_

TFLITE = 2
GRAPHVIZ_DOT = 3
