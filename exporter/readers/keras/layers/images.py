"""Image preprocessing. Random augmentation does nothing at inference."""

from __future__ import annotations

from typing import Any

from tflite_exporter.readers.keras.call import CALLED_IN_TRAINING, LayerCall
from tflite_exporter.readers.keras.expressions import per_axis
from tflite_exporter.readers.keras.kinds import layer
from tflite_exporter.readers.keras.resizing import center, on_images, resize, resize_to_fit, sizes_inside
from tflite_exporter.readers.keras.signatures import not_understood
from tflite_exporter.readers.keras.values import Tensor, tensors_in
from tflite_exporter.schema.errors import Unsupported
from tflite_exporter.schema.ir.dims import is_static
from tflite_exporter.schema.ir.graph import Value

_RANDOM_CHANGES = (
    "Brightness ColorDegeneration ColorJitter Contrast ElasticTransform Erasing Flip GaussianBlur Grayscale Hue "
    "Invert Perspective Posterization Rotation Saturation Sharpness Shear Translation Zoom"
)
_AUGMENTATIONS = ["AugMix", "CutMix", "MixUp", "RandAugment", "Solarization"]
_AUGMENTATIONS += [f"Random{change}" for change in _RANDOM_CHANGES.split()]


def _check_inference(call: LayerCall) -> None:
    """Keras 3 before 3.16 stores these layers' default, training=True, and overrides it at inference."""
    if call.training and (not call.keras3 or call.release.minor >= 16):
        raise Unsupported(CALLED_IN_TRAINING)


@layer("RandomHeight", "RandomWidth", casts="floats", passes_input=True, stores_seed=True)
@layer(*_AUGMENTATIONS, passes_input=True, stores_seed=True)
def _augmentation(call: LayerCall, inputs: Any, **options: Any) -> list[Value] | list[Tensor]:
    _check_inference(call)
    images = tensors_in(inputs)
    # Keras 3 makes a batch of a single image, and so loses its mask.
    return [Tensor(x) for x in images] if call.keras3 and any(x.rank == 3 for x in images) else images


@layer("Resizing", casts="floats", ignores=["bounding_box_format"])
def _resizing(
    call: LayerCall,
    inputs: Value,
    *,
    height: int,
    width: int,
    interpolation: str = "bilinear",
    crop_to_aspect_ratio: bool = False,
    pad_to_aspect_ratio: bool = False,
    fill_mode: str = "constant",
    fill_value: float = 0.0,
    antialias: bool = False,
    data_format: str | None = None,
) -> Value:
    fitting = (crop_to_aspect_ratio, pad_to_aspect_ratio, fill_mode, fill_value)
    if not call.keras3 and "float" not in call.layer.policy:
        raise not_understood(f"the option dtype={call.layer.policy!r}")
    x = inputs if call.keras3 else call.real(inputs)
    return resize_to_fit(call, x, [height, width], interpolation, antialias, *fitting, data_format)


@layer("CenterCrop", ignores=["bounding_box_format"])
def _center_crop(call: LayerCall, inputs: Value, *, height: int, width: int, data_format: str | None = None) -> Value:
    target = per_axis([height, width], 2)

    def change(x: Value) -> Value:
        tf, sizes = call.tf, list(x.dims[1:3])
        if not is_static(sizes):
            # Whether the image has to be enlarged shows only at run time.
            fits = tf.All(tf.GreaterEqual(sizes, target), [0])
            return resize(
                call, center(call, x, tf.SelectV2(fits, target, sizes_inside(call, x, target))), target, "bilinear"
            )
        if any(isinstance(own, int) and own < size for own, size in zip(sizes, target, strict=True)):
            return resize_to_fit(call, x, target, crop_to_aspect_ratio=True)
        return center(call, x, target)

    return on_images(call, inputs, data_format, change)


@layer("RandomCrop", casts="floats", passes_input=True, ignores=["rng_type", "bounding_box_format"], stores_seed=True)
def _random_crop(call: LayerCall, inputs: Value, *, height: int, width: int, data_format: str | None = None) -> Any:
    if call.keras3:
        return _augmentation(call, inputs)
    _check_inference(call)
    x = call.real(inputs)
    return Tensor(resize_to_fit(call, x, [height, width], crop_to_aspect_ratio=True, data_format=data_format))
