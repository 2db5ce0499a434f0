import numpy as np
import pytest
from PIL import Image

from support import Net, noise
from tflite_exporter import ConverterError

ROWS = np.linspace(-1, 1.55, 40, dtype=np.float32).reshape(10, 4)


def input_ranges(calibration, *shapes, **options):
    """The real range of each int8 input."""
    net = Net()
    inputs = [net.input(np.float32(0), shape, name) for name, shape in zip("ab", shapes or [(None, 4)], strict=False)]
    outputs = [net.op("Tanh", x) for x in inputs]
    report = net.convert(*outputs, quantize="int8", calibration=calibration, io_type="int8", **options).report
    return np.array([[(end - x.zero_point) * x.scale for end in (-128, 127)] for x in report.inputs])


def saved(path, save, *arrays, **named):
    with open(path, "wb") as file:
        save(file, *arrays, **named)
    return path


def folder_of_rows(folder):
    (folder / "inner").mkdir()
    (folder / "notes.txt").write_text("not a sample")
    (folder / "._hidden.npy").write_text("not an array")
    saved(folder / "0.NPY", np.save, ROWS[0])
    saved(folder / "inner" / "rest.npz", np.savez, a=ROWS[1:])
    return folder


FORMS = {
    "array": lambda _: ROWS,
    "float64": lambda _: ROWS.astype(float),
    "by name": lambda _: {"a:0": ROWS},
    "generator": lambda _: ([row[None]] for row in ROWS),
    "function": lambda _: lambda: ({"a": row[None]} for row in ROWS),
    "with a signature": lambda _: [("serving_default", {"a": ROWS})],
    "npy": lambda folder: saved(folder / "x.npy", np.save, ROWS[:, None]),
    "npy in column order": lambda folder: saved(folder / "x.npy", np.save, np.asfortranarray(ROWS).astype(">f4")),
    "npz with labels": lambda folder: saved(folder / "x.npz", np.savez_compressed, x=ROWS, labels=np.arange(10)),
    "folder": folder_of_rows,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_range(form, tmp_path):
    np.testing.assert_allclose(input_ranges(FORMS[form](tmp_path)), [[-1, 1.55]], atol=1e-5)


def test_arrays_go_to_inputs_by_name(tmp_path):
    path = saved(tmp_path / "x.npz", np.savez, b=ROWS[:, :2] * 0 + 2.55, a=ROWS)
    np.testing.assert_allclose(input_ranges(path, (1, 4), (1, 2)), [[-1, 1.55], [0, 2.55]], atol=1e-5)


@pytest.mark.parametrize("shape", [(1, 5, 6, 3), (None, 3, 5, 6), (1, None, None, 1), (1, 5, 6), (5, 6, 3)])
def test_images_are_resized_and_scaled(shape, tmp_path):
    Image.new("RGBA", (9, 7), (0, 0, 0, 255)).save(tmp_path / "dark.PNG")
    Image.new("L", (4, 4), 255).save(tmp_path / "light.jpg")
    np.testing.assert_allclose(input_ranges(tmp_path, shape, mean=100, std=100), [[-1, 1.55]], atol=1e-5)


@pytest.mark.parametrize(
    ("calibration", "message"),
    [
        (noise(3, 5), r"'a' has the shape \[3, 5\], but the input is \[\?, 4\]"),
        (ROWS.astype(np.uint8), "is uint8, but the input is float32"),
        (np.where(ROWS > 1.5, np.nan, ROWS), "row 10: 'a' holds NaN"),
        ({"x": ROWS, "y": ROWS}, "has the arrays x, y, but the inputs are a"),
        ([("other", {"a": ROWS})], "no signature 'other'"),
        ([], "no samples"),
        (7, "not calibration data"),
        (lambda: 1 / 0, "own code failed"),
        ("missing.npy", "missing.npy: No such file"),
    ],
)
def test_bad_data_is_named(calibration, message):
    with pytest.raises(ConverterError, match=message):
        input_ranges(calibration)


@pytest.mark.parametrize("name", ["cut.npy", "cut.npz", "objects.npy", "cut.png"])
def test_bad_files_are_named(name, tmp_path):
    path = tmp_path / name
    saved(path, np.savez if name.endswith("z") else np.save, ROWS.astype(object if "objects" in name else "f"))
    path.write_bytes(path.read_bytes()[: -30 if "cut" in name else None])
    with pytest.raises(ConverterError, match=name):
        input_ranges(path, (1, 2, 2, 3) if name.endswith("png") else (1, 4))


def test_pictures_give_the_same_file_as_images_bytes_and_floats(tmp_path):
    pixels = np.random.default_rng(0).integers(20, 200, (12, 4, 4, 3), np.uint8)
    for number, picture in enumerate(pixels):
        Image.fromarray(picture).save(tmp_path / f"{number}.png")
    net = Net()
    net.op("Tanh", net.input(noise(1, 4, 4, 3)))
    scaling = {"mean": [64, 96, 128], "std": 128}
    forms = (tmp_path, pixels, (pixels - np.float32(scaling["mean"])) / 128)
    results = [net.convert(quantize="int8", calibration=form, **scaling) for form in forms]
    assert len({(result.data, result.report.quantization) for result in results}) == 1
    (given,) = net.convert(quantize="int8", calibration=pixels, io_type="uint8", min_snr=-99).report.inputs
    assert (given.scale, given.zero_point) == (1, 0)
