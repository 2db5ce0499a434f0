"""TensorFlow's attributes that do nothing here: some have no meaning, and some ask for what is not supported."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, NamedTuple

from tflite_exporter.lite.constants import TFLITE
from tflite_exporter.schema.errors import ConverterError, suggestion


class Inert(NamedTuple):
    """Any value but TensorFlow's default gets a notice, or an error if it is `refused`."""

    default: Any
    reason: str
    refused: bool = False


def _ignored(reason: str, **defaults: Any) -> dict[str, Inert]:
    return {name: Inert(default, reason) for name, default in defaults.items()}


def _refused(advice: str, **defaults: Any) -> dict[str, Inert]:
    return {name: Inert(default, advice, refused=True) for name, default in defaults.items()}


CONVERTER_ATTRIBUTES = {
    **_ignored(
        "there is one converter and one quantizer",
        experimental_new_converter=True,
        experimental_new_quantizer=True,
        experimental_new_dynamic_range_quantizer=True,
        experimental_lower_to_saved_model=True,
    ),
    **_ignored(
        "tensor lists always become builtin operators",
        _experimental_lower_tensor_list_ops=True,
        _experimental_default_to_single_batch_in_tensor_list_ops=False,
    ),
    **_ignored(
        "variables that are written stay variables, and the others become constants",
        experimental_enable_resource_variables=True,
    ),
    **_ignored(
        "the result always computes what the source does",
        canonicalizing_inf_as_min_max_float=True,
        drop_control_dependency=True,
        reorder_across_fake_quant=False,
    ),
    **_ignored("the ranges around a concatenation are chosen for you", change_concat_input_ranges=False),
    **_ignored("models over 2 GB get that layout by themselves", _experimental_use_buffer_offset=False),
    **_ignored(
        "TensorFlow's conversion metadata is never written",
        exclude_conversion_metadata=False,
        model_origin_framework="UNSET",
        serialize_debug_metadata=False,
    ),
    **_ignored(
        "no logs or graphs are written; `tflite-exporter inspect` describes a model",
        conversion_summary_dir=None,
        debug_dir=None,
        dump_graphviz_dir=None,
        dump_graphviz_video=False,
        elide_elementsattrs_if_larger=None,
        enable_debug=False,
        enable_timing=None,
        ir_dump_dir=None,
        ir_dump_func_regex=None,
        ir_dump_pass_regex=None,
        print_ir_after=None,
        print_ir_before=None,
        print_ir_module_scope=None,
    ),
    **_refused("only .tflite files are written", output_format=TFLITE),
    **_refused("the source is the one that the converter was made from", saved_model_dir=None),
    **_refused("to avoid operators that a runtime lacks, use --runtime or --target", unfold_batchmatmul=False),
    **_refused("tensor lists always become builtin operators", legalize_custom_tensor_list_ops=False),
    **_refused(
        "quantize with optimizations = [Optimize.DEFAULT]",
        experimental_use_stablehlo_quantizer=False,
        experimental_stablehlo_quantizer_config=None,
    ),
    **_refused(
        "only dense layers can have one scale, with _experimental_disable_per_channel_quantization_for_dense_layers",
        _experimental_disable_per_channel=False,
    ),
}
TARGET_ATTRIBUTES = {
    **_ignored("`tflite-exporter convert --target gpu` converts for the GPU", experimental_supported_backends=None),
    **_refused("keep your own operators with allow_custom_ops", experimental_select_user_tf_ops=frozenset()),
}


class Attributes:
    """An object that takes only the attributes that its class declares, because a misspelt one would be ignored."""

    _INERT: ClassVar[Mapping[str, Inert]] = {}

    def __init__(self) -> None:
        vars(self).update((name, inert.default) for name, inert in self._INERT.items())

    def __setattr__(self, name: str, value: Any) -> None:
        if not hasattr(self, name):
            raise ConverterError(
                f"{type(self).__name__} has no attribute {name!r} here; remove it.{suggestion(name, dir(self))}"
            )
        super().__setattr__(name, value)


def inert_notices(holder: object, table: Mapping[str, Inert]) -> Iterator[str]:
    """`holder` may be an object of TensorFlow's."""
    for name, inert in table.items():
        value = getattr(holder, name, inert.default)
        if (value or inert.default) and value != inert.default:
            if inert.refused:
                raise ConverterError(f"{name} = {value!r} is not supported; {inert.reason}")
            yield f"{name} has no effect here: {inert.reason}"
