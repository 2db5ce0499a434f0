"""What a user can ask of quantization."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from tflite_exporter.schema.errors import ConverterError

if TYPE_CHECKING:
    from tflite_exporter.schema.ir.dtypes import DType
    from tflite_exporter.schema.ir.graph import Node

MODES = ("float16", "dynamic", "int8", "int16x8", "int4")
IO_TYPES = ("float32", "int8", "uint8", "int16")
# `Optimize.DEFAULT` with no data: int8 for a graph that learnt its ranges in training, and otherwise dynamic.
AUTOMATIC = "automatic"
# XNNPACK takes int4 weights only in blocks whose size is a multiple of this.
BLOCK_MULTIPLE = 32
DEFAULT_BLOCK_SIZE = 32
_INTEGER_IO = {"int8": ("int8", "uint8"), AUTOMATIC: ("int8", "uint8"), "int16x8": ("int16",)}

Range: TypeAlias = tuple[float, float]


class Settings(NamedTuple):
    mode: str | None = None
    # A path, an array, arrays by input name, an iterable of samples, or a function that returns such an iterable.
    calibration: Any = None
    input_type: str = "float32"
    output_type: str = "float32"
    keep_float: str | None = None
    # Images become (pixel - mean) / std, with one number for all channels or one for each.
    mean: Sequence[float] | None = None
    std: Sequence[float] | None = None
    integer_only: bool = False
    per_channel_dense: bool = True
    # Whether the device keeps a multiplier in scarce memory for each scale of a dense layer.
    scales_cost_memory: bool = False
    # Real ranges that replace calibration: for inputs by name, and for every tensor that has no other.
    input_ranges: Mapping[str, Range] = {}
    default_range: Range | None = None
    min_snr: float | None = None
    # Whether layers leave int8 for a higher precision until `min_snr` is reached.
    mixed: bool = False
    # Whether the device runs int16 faster than float.
    prefers_integers: bool = False
    # Whether the runtime has float16 weights, and int16 layers beside int8 ones.
    mixes_float16: bool = True
    mixes_int16: bool = True
    # How many int4 weights share a scale, if not the default. 0 is all those of an output channel.
    block_size: int | None = None
    # Whether pruned weights are stored without their zeros. This needs no mode.
    sparse: bool = False
    # Data in the forms of `calibration`, only to measure the result. Its class folders may be among `class_names`.
    evaluation: Any = None
    class_names: Sequence[str] = ()
    # Whether the model may be run with XNNPACK, to calibrate and measure it.
    xnnpack: bool = True
    # Why the device cannot run a node on this integer type, if it cannot.
    lacks_kernel: Callable[[Node, DType], str | None] | None = None

    @property
    def likely_mode(self) -> str | None:
        """The mode, as far as it can be told before the model shows whether it has learnt ranges."""
        if self.mode != AUTOMATIC:
            return self.mode
        has_ranges = self.calibration is not None or self.default_range is not None
        return "int8" if has_ranges or {self.input_type, self.output_type} != {"float32"} else "dynamic"

    def check(self) -> None:
        """Refuse settings that contradict each other."""
        if self.mode is None:
            if any(given is not None for given in (self.calibration, self.evaluation, self.keep_float, self.min_snr)):
                raise ConverterError("--calibration, --evaluate, --keep-float and --min-snr need a --quantize mode")
        elif self.mode not in (*MODES, AUTOMATIC):
            raise ConverterError(f"{self.mode!r} is not a quantization mode; the modes are {', '.join(MODES)}")
        self._check_types()
        self._check_block_size()
        if self.mixed and (self.mode != "int8" or self.calibration is None or self.min_snr is None):
            raise ConverterError("--mixed needs --quantize int8, --calibration, and --min-snr with the figure to reach")
        if not all(map(math.isfinite, (*(self.mean or ()), *(self.std or ())))) or 0 in (self.std or ()):
            raise ConverterError("--mean and --std must be finite, and --std cannot be 0")
        if self.min_snr is not None and math.isnan(self.min_snr):
            raise ConverterError("--min-snr must be a number of decibels")
        for low, high in (*self.input_ranges.values(), *filter(None, [self.default_range])):
            if not -math.inf < low < high < math.inf:
                raise ConverterError(f"{low} to {high} is not a range; give a finite minimum below the maximum")
        try:
            re.compile(self.keep_float or "")
        except re.error as error:
            raise ConverterError(f"--keep-float {self.keep_float!r} is not a regular expression: {error}") from error

    def _check_block_size(self) -> None:
        if self.block_size is None:
            return
        if self.mode != "int4":
            raise ConverterError("--block-size needs --quantize int4")
        if not isinstance(self.block_size, Integral) or self.block_size < 0 or self.block_size % BLOCK_MULTIPLE:
            raise ConverterError(
                f"--block-size {self.block_size!r} cannot run fast; give a multiple of {BLOCK_MULTIPLE}, "
                "or 0 for one scale for each channel"
            )

    def _check_types(self) -> None:
        if self.integer_only and self.mode not in _INTEGER_IO:
            raise ConverterError("integer-only operators need --quantize int8 or int16x8")
        for name in (self.input_type, self.output_type):
            if name not in IO_TYPES:
                raise ConverterError(f"{name!r} is not an input or output type; the types are {', '.join(IO_TYPES)}")
            if name != "float32" and name not in _INTEGER_IO.get(self.mode or "", ()):
                mode = "int16x8" if name == "int16" else "int8"
                raise ConverterError(f"{name} inputs and outputs need --quantize {mode}")


def type_name(dtype: Any) -> str:
    """The name of a type of NumPy or TensorFlow, which may be given as that name."""
    return str(getattr(dtype, "name", None) or getattr(dtype, "__name__", dtype))


def number_list(numbers: float | Sequence[float] | None) -> list[float] | None:
    """A mean or a std of the Python API, which is one number or several."""
    return None if numbers is None else list(numbers) if isinstance(numbers, Iterable) else [numbers]
