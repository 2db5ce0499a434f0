"""The `preprocess_input` of each network in `keras.applications`."""

from __future__ import annotations

from tflite_exporter.readers.keras.call import LayerCall
from tflite_exporter.readers.keras.expressions import (
    expect_one_of,
    is_channels_first,
)
from tflite_exporter.readers.keras.signatures import function, not_understood
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.graph import Value

_SCALED = "inception_resnet_v2 inception_v3 mobilenet mobilenet_v2 mobilenetv2 nasnet resnet_v2 xception"
_UNCHANGED = "convnext efficientnet efficientnet_v2 mobilenet_v3 regnet resnet_rs"
# ImageNet's statistics: in blue, green and red from 0 to 255, and in red, green and blue from 0 to 1.
_CAFFE_MEAN = [103.939, 116.779, 123.68]
_TORCH_MEAN, _TORCH_DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def _function_names(networks: str) -> str:
    return " ".join(f"applications.{network}.preprocess_input" for network in networks.split())


@function(_function_names(_UNCHANGED), passes_input=True)
def _unchanged(call: LayerCall, x: Value, data_format: str | None = None) -> Value:
    """These networks have their preprocessing inside."""
    return x


@function(
    _function_names("imagenet_utils resnet resnet50 vgg16 vgg19"),
    f"{_function_names(_SCALED)}(x, data_format, mode='tf')",
    f"{_function_names('densenet')}(x, data_format, mode='torch')",
)
def _preprocess(call: LayerCall, x: Value, data_format: str | None = None, mode: str = "caffe") -> Value:
    tf, x = call.tf, call.b.cast(x, dtypes.FLOAT32)
    expect_one_of("mode", mode, "caffe", "tf", "torch")
    if mode == "tf":
        return tf.Sub(tf.RealDiv(x, 127.5), 1.0)
    if is_channels_first(data_format):
        raise not_understood("data_format='channels_first'")
    if mode == "caffe":
        return tf.Sub(tf.ReverseV2(x, [-1]), _CAFFE_MEAN)
    return tf.RealDiv(tf.Sub(tf.RealDiv(x, 255.0), _TORCH_MEAN), _TORCH_DEVIATION)
