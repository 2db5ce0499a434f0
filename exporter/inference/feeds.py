"""Turns an array or a picture into what an input takes: its size, its normalization and its type."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from tflite_exporter.base.quantization import Settings
from tflite_exporter.inference.given import Given
from tflite_exporter.quantize.affine import span_of
from tflite_exporter.quantize.calibration.sample_files import normalized_pixels, read_image
from tflite_exporter.readers.tflite.description import TensorInfo
from tflite_exporter.readers.tflite.end_metadata import EndMetadata
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.ir.dims import fresh_shape, shape_text
from tflite_exporter.schema.ir.dtypes import INT8, STRING, UINT8, Array
from tflite_exporter.schema.ir.graph import Quantization, Value

# Calibration clips a few values on purpose. More than this share points to data at another scale.
_CLIPPED_SHARE = 0.05


class Feed:
    """Prepares the data for one input. The user's --mean and --std, in `override`, replace those of the metadata."""

    def __init__(self, info: TensorInfo, metadata: EndMetadata, override: Settings) -> None:
        self._info, self._dtype = info, dtypes.from_name(info.dtype)
        self._is_real = self._dtype.is_float or info.scale is not None
        self._normalization = None
        if override.mean is not None or override.std is not None:
            self._normalization = override
        elif self._is_real and (metadata.mean or metadata.std):
            if 0 in metadata.std or not np.isfinite([*metadata.mean, *metadata.std]).all():
                raise ConverterError(f"its metadata cannot normalize {info.name!r}; give --mean and --std")
            self._normalization = Settings(mean=metadata.mean or None, std=metadata.std or None)
        self._is_overridden = self._normalization is override
        self.was_normalized = False
        self.warnings: dict[str, None] = {}

    def batches(self, given: Given) -> list[Array]:
        """The input for each run. There are several where an array stacks more than the input takes at once."""
        array = self._picture(given.path) if given.array is None else self._array(given.array)
        subject = f"{given.path} is" if given.path else "the array is"
        if given.array is None and self._info.shape is None:
            array = array[None]
        return [np.asarray(batch, order="C") for batch in self._split(self._typed(array, subject), subject)]

    def _picture(self, path: str) -> Array:
        info = self._info
        pixels = read_image(path, Value(self._dtype, fresh_shape(info.shape)), self._normalization or Settings())
        if self._normalization:
            self.was_normalized = True
            return pixels if self._is_real else np.rint(pixels)
        if self._dtype is UINT8 or not (self._is_real or self._dtype is INT8):
            return pixels.astype(np.uint8)
        meaning = "spread over its int8 range" if self._dtype is INT8 else "from 0 to 255"
        self._warn(
            f"the file does not say how to normalize input {info.name!r}, so it gets pixels {meaning}; "
            "give --mean and --std to confirm or change that"
        )
        return (pixels - 128).astype(np.int8) if self._dtype is INT8 else pixels

    def _array(self, array: Array) -> Array:
        """Normalize a uint8 array as pixels. For a uint8 input, that takes an explicit --mean or --std."""
        normalization = self._normalization
        if not normalization or array.dtype != np.uint8 or (self._dtype is UINT8 and not self._is_overridden):
            return array
        self.was_normalized = True
        real = normalized_pixels(array, normalization)
        return real if self._is_real else np.rint(real)

    def _typed(self, array: Array, subject: str) -> Array:
        """An array of a quantized input's own type holds stored values. Any other holds real numbers."""
        dtype, info = self._dtype, self._info
        kinds = "OSU" if dtype is STRING else "biufc" if dtype.is_complex else "biuf"
        mismatch = f"{subject} {array.dtype}, but input {info.name!r} is {dtype}"
        if array.dtype.kind not in kinds or (
            array.dtype.hasobject and not all(isinstance(item, str | bytes) for item in array.flat)
        ):
            raise ConverterError(f"{mismatch}; give an array of that type")
        if info.scale is not None and array.dtype != dtype.numpy:
            return self._quantized(array, info.scale, info.zero_point or 0)
        with np.errstate(all="ignore"):
            converted = dtypes.as_array(array, dtype)
        if dtype.is_float and np.isnan(converted).any():
            self._warn(f"input {info.name!r} is given NaN, which layers may turn into ordinary numbers")
        if converted.dtype.kind in "biu" and not np.array_equal(converted, array):
            raise ConverterError(f"{mismatch}, which cannot hold its values; give values of that type")
        return converted

    def _quantized(self, real: Array, scale: float, zero_point: int) -> Array:
        if np.isnan(real).any():
            raise ConverterError(f"the quantized input {self._info.name!r} cannot hold NaN; replace those values")
        quantization = Quantization((scale,), (zero_point,))
        low, high = span_of(quantization, self._dtype)
        clipped = np.count_nonzero((real < low - 2 * scale) | (real > high + 2 * scale))
        if clipped > _CLIPPED_SHARE * real.size:
            self._warn(
                f"the quantized input {self._info.name!r} holds {low:.4g} to {high:.4g}, which clips "
                f"{clipped / real.size:.0%} of the values; check that they are scaled as the model expects"
            )
        return quantization.quantize(real, self._dtype)

    def _split(self, array: Array, subject: str) -> list[Array]:
        wanted = self._info.shape
        if wanted and len(wanted) == 4 and wanted[3] == 1 and array.ndim < 4 and array.shape[-2:] == wanted[1:3]:
            # Grey pictures are mostly saved without their channel.
            array = array if _fits(array.shape, wanted[1:]) else array[..., None]
        if wanted is None or _fits(array.shape, wanted):
            return [array]
        if _fits((1, *array.shape), wanted):
            return [array[None]]
        if array.ndim and len(array):
            batch = wanted[0] if wanted else None
            if batch and len(array) % batch == 0 and _fits((batch, *array.shape[1:]), wanted):
                return np.split(array, len(array) // batch)
            if _fits(array.shape[1:], wanted):
                return [array[row, ...] for row in range(len(array))]
        raise ConverterError(
            f"{subject} {shape_text(array.shape)}, but input {self._info.name!r} is {shape_text(wanted)}; "
            "give an array of that shape, or several stacked along the first axis"
        )

    def _warn(self, warning: str) -> None:
        self.warnings[warning] = None


def _fits(shape: Sequence[int], wanted: Sequence[int | None]) -> bool:
    return len(shape) == len(wanted) and all(other in (None, size) for size, other in zip(shape, wanted, strict=True))
