"""Spells conditionals and loops in TensorFlow 1's form in a `Net`."""


def cond(net, predicate, x, then, otherwise):
    switch = net.op("Switch", x, predicate)
    return net.op("Merge", otherwise(switch), then(f"{switch}:1"))


def loop(net, count, start, step, prefix=""):
    """`step(i, x, enter)` gives the next x; `enter` brings a tensor into the loop. Returns the last x."""
    frame = f"frame{len(net.graph_def.node)}"

    def enter(tensor):
        return net.op("Enter", tensor, frame_name=frame, is_constant=True)

    merges = []
    for tensor, ref in ((0, ""), (start, prefix)):
        first = net.op(f"{ref}Enter", tensor, frame_name=frame)
        merges.append((net.op(f"{ref}Merge", first, first), net.graph_def.node[-1], ref))
    going = net.op("LoopCond", net.op("Less", merges[0][0], enter(count)))
    i, x = (net.op(f"{ref}Switch", merge, going) for merge, _, ref in merges)
    following = [net.op("AddV2", f"{i}:1", enter(1)), step(f"{i}:1", f"{x}:1", enter)]
    for (_, proto, ref), tensor in zip(merges, following, strict=True):
        proto.input[1] = net.op(f"{ref}NextIteration", tensor)
    return net.op(f"{prefix}Exit", x)
