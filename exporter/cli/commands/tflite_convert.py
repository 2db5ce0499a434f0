"""`tflite-exporter tflite_convert`, which takes the flags of both versions of TensorFlow's tool at once."""

from __future__ import annotations

import argparse
import sys
from functools import partial
from typing import TYPE_CHECKING

from tflite_exporter.cli.quantize_flags import numbers
from tflite_exporter.cli.source_flags import name_list, parse_shape
from tflite_exporter.cli.terminal import show, show_warnings
from tflite_exporter.schema.errors import ConverterError

if TYPE_CHECKING:
    from tflite_exporter.lite import TFLiteConverter

_TYPES = {"FLOAT": "float32", "INT8": "int8", "UINT8": "uint8", "QUANTIZED_UINT8": "uint8"}
# Each of these sets the converter's attribute of the same name, which decides what that means.
_PLAIN_SWITCHES = (
    "experimental_new_converter",
    "experimental_new_quantizer",
    "drop_control_dependency",
    "reorder_across_fake_quant",
    "change_concat_input_ranges",
    "dump_graphviz_video",
)
_PLAIN_FOLDERS = ("dump_graphviz_dir", "conversion_summary_dir")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    switch = partial(add, nargs="?", const=True, type=_truth, metavar="true|false")
    add("--output_file", required=True, metavar="FILE")
    sources = parser.add_mutually_exclusive_group(required=True)
    for flag in ("--graph_def_file", "--saved_model_dir", "--keras_model_file"):
        sources.add_argument(flag, metavar="PATH")
    add("--saved_model_tag_set", type=name_list, metavar="A,B")
    add("--saved_model_signature_key", type=name_list, metavar="KEY")
    switch("--enable_v1_converter", help="of a SavedModel, convert only serving_default; all flags work without it")
    add("--input_arrays", "--input_array", type=name_list, metavar="A,B")
    add("--output_arrays", "--output_array", type=name_list, metavar="Y,Z")
    add("--input_shapes", "--input_shape", type=_shapes, metavar="1,8:1,4", help="one for each of --input_arrays")
    add("--inference_type", type=str.upper, choices=_TYPES, default="FLOAT")
    add("--inference_input_type", type=str.upper, choices=_TYPES)
    add("--mean_values", type=numbers, metavar="M,M", help="a quantized input stands for (value - mean) / std_dev")
    add("--std_dev_values", type=numbers, metavar="S,S")
    add("--default_ranges_min", type=float, metavar="MIN", help="the range of tensors that have learnt none")
    add("--default_ranges_max", type=float, metavar="MAX")
    switch("--post_training_quantize", "--quantize_weights", help="store weights as int8")
    switch("--quantize_to_float16", help="with --post_training_quantize, store them as float16")
    switch("--allow_custom_ops")
    add("--target_ops", type=name_list, metavar="TFLITE_BUILTINS,SELECT_TF_OPS")
    add("--output_format", type=str.upper, choices=["TFLITE"])
    for flag in ("--custom_opdefs", "--experimental_select_user_tf_ops"):
        add(flag, metavar="TEXT", help="not supported")
    for name in _PLAIN_SWITCHES:
        switch(f"--{name}", help="no effect")
    for name in _PLAIN_FOLDERS:
        add(f"--{name}", metavar="FOLDER", help="no effect")


def run(arguments: argparse.Namespace) -> None:
    _check_pairs(arguments)
    if arguments.custom_opdefs:
        raise ConverterError(
            "--custom_opdefs is not supported; with --allow_custom_ops alone, the graph gives the types"
        )
    from tflite_exporter.lite.converter import plan
    from tflite_exporter.pipeline import convert_to_file

    converter = _converter(arguments)
    for name in (*_PLAIN_SWITCHES, *_PLAIN_FOLDERS, "allow_custom_ops", "target_ops", "post_training_quantize"):
        if getattr(arguments, name) is not None:
            setattr(converter, name, getattr(arguments, name))
    converter.target_spec.experimental_select_user_tf_ops = arguments.experimental_select_user_tf_ops
    _set_quantization(converter, arguments)
    source, options, notices = plan(converter)
    for notice in notices:
        show(f"notice: {notice}", sys.stderr)
    show_warnings(convert_to_file(source, arguments.output_file, options).warnings)


def _truth(text: str) -> bool:
    if text.lower() not in ("true", "false"):
        raise argparse.ArgumentTypeError(f"{text!r} is neither true nor false")
    return text.lower() == "true"


def _shapes(text: str) -> list[list[int | None] | None]:
    """Shapes between colons. An empty one keeps the model's own shape."""
    return [parse_shape(shape) or None for shape in text.split(":")] if text else []


def _check_pairs(arguments: argparse.Namespace) -> None:
    if arguments.input_shapes and len(arguments.input_shapes) != len(arguments.input_arrays or ()):
        arguments.usage_error("--input_shapes needs one shape for each of --input_arrays, with colons between them")
    if len(arguments.mean_values or ()) != len(arguments.std_dev_values or ()):
        arguments.usage_error("--mean_values and --std_dev_values go together, with as many numbers in each")
    if (arguments.default_ranges_min is None) != (arguments.default_ranges_max is None):
        arguments.usage_error("--default_ranges_min and --default_ranges_max go together")
    if arguments.saved_model_dir is None and (arguments.saved_model_tag_set or arguments.saved_model_signature_key):
        show("notice: only a SavedModel has tags and signatures, so those flags have no effect", sys.stderr)


def _converter(arguments: argparse.Namespace) -> TFLiteConverter:
    from tflite_exporter.lite import TFLiteConverter
    from tflite_exporter.schema.ir.model import DEFAULT_SIGNATURE

    inputs, outputs = arguments.input_arrays or None, arguments.output_arrays
    shapes = dict(zip(inputs or (), arguments.input_shapes or (), strict=False))
    if arguments.graph_def_file is not None:
        return TFLiteConverter.from_frozen_graph(arguments.graph_def_file, inputs, outputs, shapes)
    if arguments.keras_model_file is not None:
        return TFLiteConverter.from_keras_model_file(arguments.keras_model_file, inputs, shapes, outputs)
    return TFLiteConverter.from_saved_model(
        arguments.saved_model_dir,
        arguments.saved_model_signature_key or ([DEFAULT_SIGNATURE] if arguments.enable_v1_converter else None),
        arguments.saved_model_tag_set,
        input_arrays=inputs,
        input_shapes=shapes,
        output_arrays=outputs,
    )


def _set_quantization(converter: TFLiteConverter, arguments: argparse.Namespace) -> None:
    if arguments.post_training_quantize and arguments.inference_type != "FLOAT":
        show("notice: --inference_type has no effect with --post_training_quantize, as in TensorFlow", sys.stderr)
    else:
        converter.inference_type = _TYPES[arguments.inference_type]
    converter.inference_input_type = _TYPES.get(arguments.inference_input_type)
    if arguments.quantize_to_float16:
        converter.target_spec.supported_types = ["float16"]
    if arguments.default_ranges_min is not None:
        converter.default_ranges_stats = (arguments.default_ranges_min, arguments.default_ranges_max)
    if arguments.mean_values:
        names = converter.get_input_arrays()
        if len(names) != len(arguments.mean_values) or (len(names) > 1 and not arguments.input_arrays):
            arguments.usage_error(
                f"--mean_values needs one number for each of --input_arrays; the inputs are {', '.join(names)}"
            )
        stats = zip(arguments.mean_values, arguments.std_dev_values, strict=True)
        converter.quantized_input_stats = dict(zip(names, stats, strict=True))
