"""Random small graphs that mix the patterns which rewrites look for."""

import numpy as np

from support import Net, as_array
from tflite_exporter import ConverterError
from tflite_exporter.operators.core import registry
from tflite_exporter.operators.core.inference import run_kernel
from tflite_exporter.schema.ir import dtypes
from tflite_exporter.schema.tensorflow.tensors import ShapeAttr

UNARY = ["Relu", "Relu6", "Tanh", "Sigmoid", "Neg", "Abs", "Square", "Softmax", "Softplus", "Elu", "Identity", "Erf"]
BINARY = ["AddV2", "AddV2", "Mul", "Mul", "Sub", "Maximum", "Minimum", "SquaredDifference"]


class RandomGraph:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.net = Net()
        self.arrays = {}
        self.tensors = []
        self.weights = {}
        for _ in range(self.pick([1, 1, 2])):
            shape = [self.pick([1, 2, 3, 4, 6]) for _ in range(self.pick([1, 2, 3, 4, 4, 4, 5]))]
            declared = [
                None if self.rng.random() < 0.3 and axis < len(shape) - 1 else n for axis, n in enumerate(shape)
            ]
            example = self.noise(shape)
            self.tensors.append(self.net.input(example, declared))
            self.arrays[self.tensors[-1]] = example
        steps = self.steps()
        for _ in range(self.rng.integers(2, 14)):
            x = self.tensors[-1] if self.rng.random() < 0.8 else self.pick(self.tensors)
            try:
                y = self.pick(steps)(x, self.arrays[x].shape)
            except (ConverterError, ValueError, IndexError):
                continue  # The step does not suit this shape.
            if y and 0 < self.arrays[y].size < 5000 and self.arrays[y].ndim and np.abs(self.arrays[y]).max() < 1e3:
                self.tensors.append(y)
        self.outputs = list(dict.fromkeys([self.tensors[-1], self.pick(self.tensors[-3:])]))

    def steps(self):
        return [getattr(self, name) for name in dir(self) if name.startswith("step_")]

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def noise(self, shape):
        return self.rng.normal(size=shape).astype(np.float32)

    def weight(self, *shape):
        """A constant that is often shared with an earlier node."""
        if shape not in self.weights or self.rng.random() < 0.5:
            array = self.noise(shape)
            self.weights[shape] = self.net.const(array)
            self.arrays[self.weights[shape]] = array
        return self.weights[shape]

    def op(self, op, *inputs, **attrs):
        arrays = [self.arrays[item] if isinstance(item, str) else as_array(item) for item in inputs]
        operator = registry.find(f"tf.{op}")
        bound = operator.signature.bind([dtypes.from_numpy(array.dtype) for array in arrays], attrs)
        with np.errstate(all="ignore"):
            results = run_kernel(operator.kernel, arrays, bound, operator.signature.output_types(bound))
        name = self.net.op(op, *inputs, **attrs)
        self.arrays.update({f"{name}:{port}": result for port, result in enumerate(results)}, **{name: results[0]})
        return name

    def axis(self, shape):
        return int(self.rng.integers(-len(shape), len(shape)))

    def step_unary(self, x, shape):
        return self.op(self.pick(UNARY), x)

    def step_relu(self, x, shape):
        return self.op(self.pick(["Relu", "Relu6"]), x)

    def step_with_number(self, x, shape):
        number = self.pick([0.0, 1.0, -1.0, 6.0, 3.0, 0.5])
        return self.op(self.pick([*BINARY, "RealDiv"] if number else BINARY), x, number)

    def step_with_channels(self, x, shape):
        return self.op(self.pick(BINARY[:5]), x, self.weight(shape[-1]))

    def step_with_weights(self, x, shape):
        sizes = [self.pick([1, 1, size, 2 if size == 1 else size]) for size in (1, *shape)]
        operands = [x, self.weight(*sizes[self.rng.integers(len(sizes)) :])]
        return self.op(self.pick(BINARY), *operands[:: self.pick([1, -1])])

    def step_with_tensor(self, x, shape):
        return self.op(self.pick(BINARY), x, self.pick(self.tensors))

    def step_select(self, x, shape):
        return self.op("SelectV2", self.op("Greater", x, 0.123), x, self.pick([0.123, self.pick(self.tensors)]))

    def step_convolution(self, x, shape):
        layout = self.pick(["NHWC", "NHWC", "NCHW"])
        stride, rate = self.pick([(1, 1), (1, 1), (2, 1), (1, 2)])
        if layout == "NHWC" and self.rng.random() < 0.4:
            x = self.op("Pad", x, [[0, 0], *[self.pick([[1, 1], [0, 1], [1, 0]])] * 2, [0, 0]])
        window = self.pick([(1, 1), (3, 3), (2, 2), (1, 3)])
        spatial = [axis in "HW" for axis in layout]
        # With other channels it would be a grouped convolution, which the converter cannot foresee.
        channels = tuple(size if axis == "C" else -1 for axis, size in zip(layout, shape, strict=True))
        x = self.op("EnsureShape", x, shape=ShapeAttr(channels))
        return self.op(
            self.pick(["Conv2D", "DepthwiseConv2dNative"]),
            x,
            self.weight(*window, shape[layout.index("C")], self.pick([1, 2, 3])),
            strides=tuple(stride if moves else 1 for moves in spatial),
            dilations=tuple(rate if moves else 1 for moves in spatial),
            padding=self.pick(["SAME", "VALID"]),
            data_format=layout,
        )

    step_convolution_again = step_convolution

    def step_pool(self, x, shape):
        size, stride = self.pick([1, 2, 3]), self.pick([1, 2])
        attrs = {
            "ksize": (1, size, size, 1),
            "strides": (1, stride, stride, 1),
            "padding": self.pick(["SAME", "VALID"]),
        }
        return len(shape) == 4 and self.op(self.pick(["MaxPool", "AvgPool"]), x, **attrs)

    def step_dense(self, x, shape):
        units = self.pick([1, 3, 4])
        if len(shape) > 1 and self.rng.random() < 0.5:
            return self.op("BatchMatMulV2", x, self.weight(shape[-1], units))
        rows = self.op("MatMul", self.op("Reshape", x, [-1, shape[-1]]), self.weight(shape[-1], units))
        leading = self.op("StridedSlice", self.op("Shape", x), [0], [-1], [1])
        return self.op("Reshape", rows, self.op("ConcatV2", leading, [units], 0))

    def step_product(self, x, shape):
        flipped = self.op("Transpose", x, [*range(len(shape) - 2), len(shape) - 1, len(shape) - 2])
        return self.op("BatchMatMulV2", *self.pick([(x, flipped), (flipped, x)]))

    def step_transpose(self, x, shape):
        return self.op("Transpose", x, self.rng.permutation(len(shape)).tolist())

    def step_reshape(self, x, shape):
        first = self.op("StridedSlice", self.op("Shape", x), [0], [1], [1], shrink_axis_mask=1)
        return self.op(
            "Reshape", x, self.pick([[-1], [-1, shape[-1]], self.op("Pack", first, -1), [1, -1, 1, shape[-1]]])
        )

    def step_unit_axis(self, x, shape):
        axis = self.axis(shape)
        return self.op("Squeeze", x, squeeze_dims=(axis,)) if shape[axis] == 1 else self.op("ExpandDims", x, axis)

    def step_reduce(self, x, shape):
        axes = sorted({self.axis(shape) % len(shape) for _ in range(2)})
        return self.op(self.pick(["Mean", "Sum", "Max"]), x, axes, keep_dims=self.pick([True, False]))

    def step_join(self, x, shape):
        other = self.pick([x, self.op("Neg", x), self.pick(self.tensors)])
        if self.rng.random() < 0.3:
            return self.op("Pack", x, other, axis=self.axis(shape))
        return self.op("ConcatV2", x, other, self.axis(shape))

    def step_split(self, x, shape):
        return self.op("Split", self.axis(shape), x, num_split=2) + self.pick([":0", ":1"])

    def step_slice(self, x, shape):
        begin, end, stride = (
            [self.pick(options) for _ in shape] for options in ([0, 0, 1, -1], [9, 9, -1, 2], [1, 1, 2])
        )
        return self.op("StridedSlice", x, begin, end, stride, shrink_axis_mask=self.pick([0, 0, 1]) * (stride[0] == 1))

    def step_pad(self, x, shape):
        return self.op("Pad", x, self.rng.integers(0, 2, (len(shape), 2)).tolist())

    def step_gather(self, x, shape):
        axis = self.axis(shape)
        return self.op("GatherV2", x, self.rng.integers(0, shape[axis], self.pick([(), (2,)])).tolist(), axis)

    def step_fill(self, x, shape):
        return self.op(self.pick(BINARY), self.op("Fill", self.op("Shape", x), 0.5), self.pick(self.tensors))


class RandomLayoutGraph(RandomGraph):
    """Mostly transposes, and the operators that the layout pass carries them across."""

    def steps(self):
        return [*super().steps(), *[self.step_transpose, self.there_and_back] * 5, self.step_with_tensor]

    def there_and_back(self, x, shape):
        order = self.rng.permutation(len(shape)).tolist()
        y = self.op("Transpose", x, order)
        for _ in range(self.pick([1, 2, 3])):
            y = self.pick(super().steps())(y, self.arrays[y].shape) or y
        return self.op("Transpose", y, np.argsort(order).tolist())

    def sizes(self, x):
        name = self.op("Unpack", self.op("Shape", x), num=self.arrays[x].ndim)
        return [f"{name}:{axis}" for axis in range(self.arrays[x].ndim)]

    def step_split_axis(self, x, shape):
        axis, sizes = self.axis(shape) % len(shape), self.sizes(x)
        return self.op("Reshape", x, self.op("Pack", *sizes[:axis], 2, -1, *sizes[axis + 1 :]))

    def step_merge_axes(self, x, shape):
        axis, sizes = self.axis(shape) % len(shape), self.sizes(x)
        return self.op("Reshape", x, self.op("Pack", *sizes[:axis], -1, *sizes[axis + 2 :]))

    def step_group_norm(self, x, shape):
        groups = self.op("Reshape", x, self.op("Pack", self.sizes(x)[0], self.pick([1, 2, 3]), -1))
        centred = self.op("Sub", groups, self.op("Mean", groups, [self.pick([2, -1])], keep_dims=True))
        scaled = self.op("Mul", centred, self.weight(*self.pick([(self.arrays[groups].shape[1], 1), (1,)])))
        return self.op("Reshape", scaled, self.op("Shape", x))

    def step_tile(self, x, shape):
        return self.op("Tile", x, [self.pick([1, 1, 2]) for _ in shape])

    def step_along_axis(self, x, shape):
        return self.op(*self.pick([("Cumsum", x, self.axis(shape)), ("ReverseV2", x, [self.axis(shape)])]))

    def step_unpack(self, x, shape):
        axis = self.axis(shape)
        return self.op("Unpack", x, num=shape[axis], axis=axis) + ":0"

    def step_box(self, x, shape):
        return self.op("Slice", x, [self.pick([0, 0, 1]) for _ in shape], [self.pick([-1, -1, 1]) for _ in shape])

    def step_computed_slice(self, x, shape):
        ends = self.op("Sub", self.op("Shape", x), [self.pick([0, 0, 1]) for _ in shape])
        masks = {name: int(self.rng.integers(1 << len(shape))) for name in ("begin_mask", "end_mask")}
        return self.op("StridedSlice", x, [self.pick([0, 1]) for _ in shape], ends, [1] * len(shape), **masks)

    def step_position(self, x, shape):
        # These steps are wider than the range of tanh, so there are no ties.
        steps = 3 * self.rng.permutation(np.prod(shape)).reshape(shape).astype(np.float32)
        position = self.op("ArgMax", self.op("AddV2", self.op("Tanh", x), steps), self.axis(shape))
        return self.op("Cast", position, DstT=dtypes.FLOAT32)

    def step_flatten_and_dense(self, x, shape):
        depth = int(np.prod(shape[1:]))
        return self.op("MatMul", self.op("Reshape", x, [-1, depth]), self.weight(depth, 3))
