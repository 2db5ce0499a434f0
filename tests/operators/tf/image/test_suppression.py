from support import Net, noise

BOXES = [[0.0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3]]


def test_inputs_whose_rank_is_known_only_at_run_time():
    net = Net()
    # Squeeze drops whichever dimensions turn out to be 1.
    boxes = net.op("Squeeze", net.input([BOXES], shape=(1, None, 4)))
    scores = net.op("Squeeze", net.input([[0.5, 0.9, 0.7]], shape=(1, None)))
    net.check(net.op("NonMaxSuppressionV2", boxes, scores, 5, 0.5), expected=[1, 2])


def test_many_equal_scores_keep_their_order():
    net = Net()
    boxes = noise(40, 1).argsort(0).astype("f4") * 2 + [0, 0, 1, 1]
    kept = net.op("NonMaxSuppressionV2", net.input(boxes.astype("f4")), net.input([1.0] * 40), 30, 0.5)
    net.check(kept, expected=list(range(30)))
