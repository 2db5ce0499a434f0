import numpy as np
import pytest

from support import Net, noise, run
from support.frames import loop
from support.tflite_files import packed, theirs, unpacked
from tflite_exporter import ConverterError, convert, verify
from tflite_exporter.cli import main
from tflite_exporter.readers.tflite import constants


def with_spoiled_weights(name):
    """The largest constant is reversed."""
    model = unpacked(theirs(name))
    tensors = [x for graph in model.subgraphs for x in graph.tensors if model.buffers[x.buffer].data is not None]
    tensor = max(tensors, key=lambda x: len(model.buffers[x.buffer].data))
    buffer = model.buffers[tensor.buffer]
    buffer.data = buffer.data.reshape(-1, 4)[::-1].ravel()
    return packed(model)


@pytest.mark.parametrize("name", ["float", "int8_ends", "lstm", "variables", "control_flow", "embedding"])
def test_a_file_with_other_weights_fails(name):
    with pytest.raises(ConverterError, match="verification failed"):
        verify(theirs(name), with_spoiled_weights(name))


def test_the_first_node_that_differs_is_named():
    with pytest.raises(ConverterError, match="first that differs is node 'sequential/second/"):
        verify(theirs("float"), with_spoiled_weights("float"))


@pytest.mark.parametrize("names", [("float", "int8_ends"), ("int8_ends", "float"), ("int8", "float16")])
def test_files_in_other_precisions_get_a_signal_to_noise_ratio(names):
    verification = verify(*map(theirs, names), sample={"image": noise(1, 8, 8, 3)})
    assert verification.status == "passed" and 25 < verification.snr < 70


def test_a_file_with_some_of_the_signatures():
    assert verify(theirs("variables"), convert(theirs("variables"), signatures="scale").data).status == "passed"


def test_a_mistake_of_the_reader_shows(monkeypatch):
    decode = constants._decode
    monkeypatch.setattr(constants, "_decode", lambda *x: decode(*x) * 2 if x[1].is_float else decode(*x))
    with pytest.raises(ConverterError, match="verification failed"):
        convert(theirs("static"))


def test_a_sample_for_quantized_ends_may_hold_real_numbers():
    image = noise(1, 8, 8, 3)
    (scores,) = run(theirs("float"), image)
    passed = convert(theirs("int8_ends"), sample={"image": image, "scores": scores}).report.verification
    assert "the sample's outputs" in passed.references
    with pytest.raises(ConverterError, match="against the sample's outputs failed"):
        convert(theirs("int8_ends"), sample={"image": image, "scores": np.eye(1, 4)})


def test_the_command(tmp_path, capsys):
    paths = [tmp_path / f"{name}.tflite" for name in ("float", "outside", "flex")]
    for path in paths:
        path.write_bytes(theirs(path.stem))
    first, second, flex = map(str, paths)
    assert main(["verify", first, second]) == 0
    assert "against its own run of the source" in capsys.readouterr().out
    assert main(["verify", flex, flex]) == main(["verify", first, flex]) == 1


def test_a_result_that_a_loop_leaves_unwritten_is_not_looked_at():
    """The output does not move, so the verifier looks inside. Nothing reads the loop's copy of `table`."""
    net = Net()
    table = net.op("Tanh", net.input(noise(3, 40)))

    def step(i, total, enter):
        return net.op("Max", net.op("AddV2", total, enter(table)), enter([0, 1]))

    data = net.convert(net.op("Greater", loop(net, 2, 0.0, step), 1e30)).data
    assert convert(data).report.verification.status == "passed"
