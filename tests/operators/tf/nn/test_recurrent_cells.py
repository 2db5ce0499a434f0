import numpy as np

from support import Net, noise, run


def test_block_lstm_gives_zeros_after_its_last_step():
    net, sequence = Net(), noise(3, 1, 2)
    constants = [noise(1, 2), noise(1, 2), noise(4, 8), *noise(3, 2), noise(8)]
    net.op("BlockLSTM", net.input(np.int64(2)), net.input(sequence), *map(net.const, constants), name="y")
    model = bytes(net.convert("y:6"))
    (short,), (whole,) = (run(model, np.array(length, np.int64), sequence) for length in (2, 3))
    assert whole.all()
    assert short.tolist() == [*whole[:2].tolist(), [[0, 0]]]
