"""Reads calibration files piece by piece, so that their size does not matter."""

from __future__ import annotations

import contextlib
import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from tflite_exporter.base.quantization import Settings
from tflite_exporter.schema.errors import ConverterError
from tflite_exporter.schema.ir.dims import Dim, shape_text
from tflite_exporter.schema.ir.dtypes import Array
from tflite_exporter.schema.ir.graph import Value

ARRAY_SUFFIXES = (".npy", ".npz")
IMAGE_SUFFIXES = (".bmp", ".gif", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
_IMAGE_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


class StoredArray(NamedTuple):
    """An array in an open file, which is at the start of its elements."""

    file: IO[bytes]
    shape: tuple[int, ...]
    dtype: np.dtype[np.generic]

    def pieces(self, shape: tuple[int, ...], count: int) -> Iterator[Array]:
        size = math.prod(shape) * self.dtype.itemsize
        for _ in range(count):
            yield np.frombuffer(self.file.read(size), self.dtype).reshape(shape)


def list_files(path: str) -> list[str]:
    """The file itself, or a folder's arrays or images at any depth, without hidden ones."""
    if not os.path.isdir(path):
        return [path]
    found = []
    for folder, folders, names in os.walk(path):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [os.path.join(folder, name) for name in sorted(names) if not name.startswith(".")]
    found = [file for file in found if file.lower().endswith((*ARRAY_SUFFIXES, *IMAGE_SUFFIXES))]
    if not found:
        raise ConverterError(f"{path}: the folder has no .npy, .npz or image files; put samples in it")
    return found


@contextlib.contextmanager
def open_arrays(path: str) -> Iterator[dict[str, StoredArray | Array]]:
    """The arrays by name. That of an .npy file has none."""
    try:
        with contextlib.ExitStack() as stack:
            file = stack.enter_context(open(path, "rb"))
            if not path.lower().endswith(".npz"):
                yield {"": _stored(file)}
                return
            archive = stack.enter_context(zipfile.ZipFile(file))
            yield {n.removesuffix(".npy"): _stored(stack.enter_context(archive.open(n))) for n in archive.namelist()}
    except OSError as error:
        raise ConverterError(f"{path}: {error.strerror or error}; check the path of the data") from error
    except (EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise ConverterError(
            f"{path}: this is not a whole .npy or .npz file of plain arrays ({error}); "
            "write it with numpy.save or numpy.savez"
        ) from error


def _stored(file: IO[bytes]) -> StoredArray | Array:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran_order, dtype = read_header(file)
    if dtype.hasobject or fortran_order:
        # Samples do not lie one after another in such a file. NumPy refuses objects.
        file.seek(0)
        return npy.read_array(file, allow_pickle=False)
    return StoredArray(file, shape, dtype)


def read_image(path: str, value: Value, settings: Settings) -> Array:
    """The image at the size of the input, with its channels where the input has them."""
    try:
        from PIL import Image, ImageOps
    except ImportError as error:
        raise ConverterError(f"{path}: reading images needs Pillow; install it with `pip install pillow`") from error
    sizes = [None if isinstance(size, Dim) else size for size in value.shape or (1, None, None, 3)]
    height, width, channels, channels_first = _image_layout(path, sizes, value)
    try:
        with Image.open(path) as opened:
            image = ImageOps.exif_transpose(opened)
            # Pillow would clip 16-bit pixels at 255.
            image = image.point(lambda pixel: pixel * (1 / 257)) if image.mode == "I;16" else image
            image = image.convert(_IMAGE_MODES[channels])
            image = image.resize((width or image.width, height or image.height), Image.Resampling.BILINEAR)
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise ConverterError(f"{path}: cannot read the image ({error}); remove or replace it") from error
    for flag, numbers in (("--mean", settings.mean), ("--std", settings.std)):
        if numbers is not None and len(numbers) not in (1, channels):
            raise ConverterError(f"{flag} has {len(numbers)} numbers, but the input has {channels} channel(s)")
    pixels = (np.atleast_3d(np.asarray(image, np.float32)) - (settings.mean or 0)) / (settings.std or 1)
    pixels = pixels.transpose(2, 0, 1) if channels_first else pixels
    gray_batch = len(sizes) == 3 and channels == 1 and sizes[2] != 1
    return pixels.reshape(1, *pixels.squeeze(0 if channels_first else 2).shape) if gray_batch else pixels


def normalized_pixels(pixels: Array, settings: Settings) -> Array:
    """(pixel - mean) / std, for an array whose channels come last, or else before the height and width."""
    mean, std = (np.array(x, np.float64) for x in (settings.mean or [0], settings.std or [1]))
    counts = {mean.size, std.size} - {1}
    if counts - set(pixels.shape[-1:]):
        if len(counts) > 1 or counts - set(pixels.shape[-3:-2]):
            raise ConverterError(
                f"the mean and std do not fit pixels of shape {shape_text(pixels.shape)}; "
                "give --mean and --std one number, or one for each channel"
            )
        mean, std = mean[:, None, None], std[:, None, None]
    return np.asarray((pixels - mean) / std, np.float32).reshape(pixels.shape)


def _image_layout(path: str, sizes: Sequence[int | None], value: Value) -> tuple[int | None, int | None, int, bool]:
    if len(sizes) in (3, 4):
        first, middle, last = sizes[-3:]
        if last in _IMAGE_MODES or (last is None and first not in _IMAGE_MODES):
            return first, middle, last or 3, False
        if first in _IMAGE_MODES or (first is None and len(sizes) == 3):
            return middle, last, first or 1, True
    raise ConverterError(
        f"{path}: an image does not fit an input of shape {shape_text(value.shape)}; give .npy or .npz files"
    )
