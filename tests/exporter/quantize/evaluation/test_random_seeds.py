import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import tflite_exporter
from support import Net, noise, run
from tflite_exporter.quantize.evaluation import shortcut
from tflite_exporter.schema.ir import dtypes

SAMPLES = [[noise(4, 64, seed=seed)] for seed in range(10)]


def sampler(**seeds):
    """As a variational autoencoder: two draws outweigh the input, and cancel if they are equal."""
    net = Net()
    x = net.op("MatMul", net.input(noise(4, 64)), noise(64, 64) / 80)
    first = net.op("RandomStandardNormal", [4, 64], dtype=dtypes.FLOAT32)
    second = net.op("RandomStandardNormal", [4, 64], dtype=dtypes.FLOAT32, **seeds)
    net.op("MatMul", net.op("AddV2", x, net.op("Sub", first, second)), noise(64, 64, seed=1))
    return net


def seeds_in(data):
    operators = schema.ModelT.InitFromPackedBuf(data).subgraphs[0].operators
    options = [operator.builtinOptions for operator in operators]
    return [(found.seed, found.seed2) for found in options if isinstance(found, schema.RandomOptionsT)]


@pytest.mark.cross_validates
@pytest.mark.parametrize("mode", ["float16", "dynamic", "int8", "int16x8"])
def test_only_the_noise_of_quantization_is_measured_and_the_file_stays_random(mode):
    data = {"calibration": SAMPLES} if "int" in mode else {}
    result, again = (sampler().convert(quantize=mode, **data) for _ in range(2))
    report = result.report.quantization
    assert min(figure.snr for figure in (*report.outputs, *report.layers)) > 20
    assert (result.data, report) == (again.data, again.report.quantization)
    assert result.report.verification.status == "not checked"
    assert seeds_in(result.data) == [(0, 0), (0, 0)]
    assert not np.array_equal(run(result.data, noise(4, 64))[0], run(result.data, noise(4, 64))[0])


def test_each_operator_draws_other_numbers_in_calibration():
    data = sampler().convert(quantize="int8", calibration=SAMPLES).data
    assert run(data, noise(4, 64))[0].std() == pytest.approx(np.sqrt(2 * 64) * noise(64, 64, seed=1).std(), rel=0.25)


@pytest.mark.parametrize("seeds", [{"seed": 1}, {"seed2": 1}, {"seed": 1, "seed2": 5}])
def test_the_models_own_seeds_stay_in_a_tflite_source_too(monkeypatch, seeds):
    monkeypatch.setattr(shortcut, "PARALLEL_FROM_BYTES", 0)
    source = sampler(**seeds).convert().data
    result = tflite_exporter.convert(source, quantize="float16")
    assert seeds_in(result.data) == seeds_in(source) == [(0, 0), (seeds.get("seed", 0), seeds.get("seed2", 0))]
    assert result.report.quantization.outputs[0].snr > 50
    assert result.report.quantization.float_size == len(tflite_exporter.convert(source).data)
