from ai_edge_litert.interpreter import Interpreter

from support import Net, assert_same, noise, run
from support.frames import cond
from support.quantized import operators


def doubled_or(other):
    """Doubles an input whose sum is positive."""
    net = Net()
    x = net.input(noise(1, 4), shape=(None, 4), name="x")
    is_positive = net.op("Greater", net.op("Sum", x, [0, 1]), 0.0)
    y = cond(net, is_positive, x, lambda x: net.op("AddV2", x, x), lambda x: other(net, x))
    return net.convert(net.op("Abs", y, name="y")).data


def test_branches_whose_shapes_differ_only_after_a_resize():
    data = doubled_or(lambda net, x: net.op("Slice", x, [0, 0], [1, 4]))
    # Without it, the runs below write to memory that has been freed.
    assert operators(data, "UNIQUE")
    runner = Interpreter(model_content=data).get_signature_runner()
    for rows, sign in ((1, 1), (50, -1), (50, 1), (900, 1)):
        x = sign * abs(noise(rows, 4))
        assert_same(runner(x=x)["y"], abs(2 * x if sign > 0 else x[:1]))


def test_branches_of_one_shape_need_nothing():
    data = doubled_or(lambda net, x: net.op("Sin", x))
    assert operators(data, "IF") and not operators(data, "UNIQUE")


def test_a_loop_whose_condition_keeps_a_small_picture_from_its_body():
    net = Net()
    first = net.op("Enter", net.input(noise(1, 16, 1, 2), shape=(1, None, 1, 2)), frame_name="shrinking")
    picture, merge = net.op("Merge", first, first), net.graph_def.node[-1]
    height = net.op("GatherV2", net.op("Shape", picture), 1, 0)
    switch = net.op("Switch", picture, net.op("LoopCond", net.op("GreaterEqual", height, 4)))
    fours = net.op("Reshape", f"{switch}:1", [1, -1, 4, 2])
    merge.input[1] = net.op("NextIteration", net.op("Sum", fours, [2], keep_dims=True))
    data = net.convert(net.op("Exit", switch)).data
    small, large = noise(1, 2, 1, 2), noise(1, 4, 1, 2)
    assert_same(run(data, small)[0], small)
    assert_same(run(data, large)[0], large.sum(1, keepdims=True))
