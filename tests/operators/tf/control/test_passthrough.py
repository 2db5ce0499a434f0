from support import Net, noise


def test_identities_and_assertions_leave_no_operator():
    net = Net()
    x = net.input(noise(2, 3), shape=(None, 3))
    guard = net.op("Assert", True, x)
    y = net.op("AddV2", net.op("StopGradient", net.op("Identity", x, f"^{guard}")), 1.0)
    assert net.check(y, expected=noise(2, 3) + 1) == {"ADD": 1}
