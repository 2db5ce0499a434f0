import numpy as np

from support import noise
from tflite_exporter.quantize.calibration import moments


def test_parts_add_up_to_the_covariance_of_all_rows_despite_a_large_mean(tmp_path, monkeypatch):
    monkeypatch.setattr(moments, "_SPAN", 4)
    parts = [noise(count, 6, seed=count) + np.float32(1000 + count) for count in (1, 7, 20)]
    found = moments.Moments(str(tmp_path / "layer"), 0, np.zeros(6))
    for part in parts:
        found = found.with_rows(part)
    rows = np.concatenate(parts).astype(float)
    assert list(found.spans()) == [slice(0, 4), slice(4, 6)]
    np.testing.assert_allclose(found.mean, rows.mean(0))
    for span in found.spans():
        np.testing.assert_allclose(found.scatter(span), np.cov(rows[:, span].T) * 27, rtol=1e-4)
