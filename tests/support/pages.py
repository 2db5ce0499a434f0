"""Models for the tests of the HTML report."""

from support import Net, noise
from support.frames import loop

MARKUP = "</title></svg><img src=x onerror=document.title=1><script>document.title=1</script>&amp;\"'{{7*7}}"


def residual_net(blocks):
    """Five operators a block."""
    net = Net()
    x = net.input(noise(1, 4, 4, 2), name="image")
    for block in range(blocks):
        weights = noise(3, 3, 2, 2, seed=block) / 4
        y = net.op("Conv2D", x, weights, strides=[1, 1, 1, 1], padding="SAME", name=f"stage{block}/convolution")
        gate = net.op("Sigmoid", net.op("Mean", y, [1, 2], keep_dims=True))
        x = net.op("AddV2", x, net.op("Mul", y, gate))
    return net, x


def looping_net():
    """The loop's body multiplies any number of rows by a 4 by 4 matrix."""
    net = Net()
    count, x = net.input(3, name="count"), net.input(noise(2, 3, 4), shape=[None, None, 4], name="x")
    rows = net.op("Reshape", x, [-1, 4])
    return net, loop(net, count, rows, lambda i, x, enter: net.op("Tanh", net.op("MatMul", x, enter(noise(4, 4)))))


def marked_up_net():
    """Its input, its layers and its output have markup for names. The GPU delegate lacks its last operator."""
    net = Net()
    x = net.op("MatMul", net.input(noise(1, 8), name=f"in{MARKUP}"), noise(8, 8), name=f"{'層' * 80}{MARKUP}\x1b")
    return net, net.op("Atan", x, name=f"out{MARKUP}")
