"""The models that make_keras.py records. Each function returns outputs, a model, or None for a Keras that lacks it."""

import numpy as np
import tensorflow as tf

FIRST = {"data_format": "channels_first"}


def activations(kit):
    L, x = kit.layers, kit.input(3, 4)
    names = "elu exponential gelu hard_sigmoid linear mish relu selu sigmoid softmax softplus softsign swish tanh "
    names += "leaky_relu log_softmax relu6 "
    if kit.v3:
        names += "celu glu hard_shrink hard_silu hard_tanh log_sigmoid soft_shrink sparse_plus sparse_sigmoid "
        names += "squareplus tanh_shrink"
    layers = [L.Activation(name, name=f"{name}_function") for name in names.split()]
    layers += [L.ReLU(6), L.ReLU(1.5), L.ReLU(None, 0.1), L.ReLU(2, 0.1, 0.5), L.ReLU(threshold=1), L.LeakyReLU(0.1)]
    layers += [L.ELU(0.5), L.PReLU(), L.PReLU(shared_axes=[1]), L.Softmax(1), L.Softmax([1, 2])]
    layers += [L.Dense(2, activation=L.LeakyReLU(0.4))]
    return [layer(x) for layer in layers + ([] if kit.v3 else [L.ThresholdedReLU(0.7)])]


def core(kit):
    L, x, ids, floats = kit.layers, kit.input(3, 4), kit.input(5, below=7), kit.input(2, below=7, dtype="float32")
    layers = [L.Dense(2, "relu"), L.Dense(2, use_bias=False), L.Dropout(0.5), L.SpatialDropout1D(0.5), L.Identity()]
    layers += [L.GaussianNoise(1), L.GaussianDropout(0.5), L.AlphaDropout(0.5), L.ActivityRegularization(0.1)]
    layers += [L.EinsumDense("abc,cde->abde", (3, 2, 2), "tanh", "de"), L.EinsumDense("...c,cd->...d", 2, None, "d")]
    layers += [L.EinsumDense("abc,cd->abd", (3, 2), None, "b"), L.EinsumDense("ab...,bc->ac...", 2, None, "c")]
    layers += [L.SpectralNormalization(L.Dense(2))]
    outputs = [layer(x) for layer in layers] + [L.Embedding(7, 2)(ids), L.Embedding(7, 3)(floats), x[:, 1:] * 2]
    for tied in (True, False) if kit.v3 else ():
        both_ways = L.ReversibleEmbedding(7, 4, tie_weights=tied, logit_soft_cap=2.0 if tied else None)
        outputs.append(both_ways(both_ways(ids), reverse=True))
    # Keras 3 counts a negative index from the end.
    outputs += [L.Embedding(7, 2)(ids - 4)] if kit.v3 else []
    return outputs


def convolutions(kit):
    L, line, image, volume = kit.layers, kit.input(7, 4), kit.input(5, 6, 4), kit.input(3, 4, 3, 2)
    ones = [L.Conv1D(2, 3, 2, "same", activation="relu"), L.Conv1D(2, 2, padding="causal", dilation_rate=2)]
    ones += [
        L.Conv1D(2, 2, activation="softmax", **(FIRST if kit.v3 else {})),
        L.DepthwiseConv1D(2, 2, depth_multiplier=2),
    ]
    ones += [L.SeparableConv1D(2, 2, padding="same", dilation_rate=2), L.Conv1DTranspose(2, 3, 2, "same")]
    twos = [L.Conv2D(2, (2, 3), (2, 1), "same"), L.Conv2D(2, 2, dilation_rate=(2, 1), use_bias=False)]
    twos += [L.Conv2D(4, 2, groups=2), L.DepthwiseConv2D(2, 2, "same", 2, activation="tanh")]
    twos += [L.SeparableConv2D(2, 2, depth_multiplier=2), L.Conv2DTranspose(2, (3, 1), 2)]
    twos += [L.Conv2DTranspose(1, 3, 2, "same", output_padding=(0, 1)), L.Conv2DTranspose(1, 2, 3, output_padding=2)]
    # Each Keras runs only one of these on a CPU.
    twos += [L.Conv2D(2, 2, **FIRST) if kit.v3 else L.Conv2DTranspose(1, 2, dilation_rate=2)]
    threes = [L.Conv3D(2, 2, (1, 2, 1), "same"), L.Conv3DTranspose(1, 2, 2)]
    if not kit.v3:
        ones += [L.LocallyConnected1D(2, 3, 2), L.SeparableConv1D(2, 3, padding="causal")]
        twos += [L.LocallyConnected2D(2, (2, 3), (2, 1), activation="relu")]
    return [layer(x) for x, layers in ((line, ones), (image, twos), (volume, threes)) for layer in layers]


def pooling(kit):
    L, outputs = kit.layers, []
    for rank, x in enumerate((kit.input(7, 2), kit.input(5, 6, 2), kit.input(4, 5, 4, 2)), 1):
        for kind in ("Max", "Average"):
            local, whole = (getattr(L, f"{prefix}{kind}Pooling{rank}D") for prefix in ("", "Global"))
            outputs += [local(2)(x), local(3, 2, "same")(x), whole()(x), whole(keepdims=True, **FIRST)(x)]
            if kit.v3:
                outputs += [getattr(L, f"Adaptive{kind}Pooling{rank}D")(size)(x) for size in (1, 3)]
    return outputs


def normalization(kit):
    L, x = kit.layers, kit.input(3, 2, 4)
    batch, layer, group = L.BatchNormalization, L.LayerNormalization, L.GroupNormalization
    layers = [batch(), batch(axis=1, center=False), batch(scale=False, epsilon=0.1), batch(renorm=True)]
    layers += [layer(), layer(axis=[1, 3], center=False), layer(axis=2, scale=False), L.UnitNormalization([1, 2])]
    layers += [group(2), group(1), group(-1), group(3, axis=1, scale=False), L.UnitNormalization()]
    layers += [L.RMSNormalization(), layer(rms_scaling=True)] if kit.v3 else [batch(axis=[1, 3])]
    return [layer(x) for layer in layers]


def empty(kit):
    return [kit.layers.Reshape((2, -1))(kit.input(3, 4)[:, :0])]


def reshaping(kit):
    L, row, line, image, volume = (
        kit.layers,
        kit.input(3),
        kit.input(None, 2),
        kit.input(3, 4, 2),
        kit.input(2, 3, 2, 1),
    )
    ones = [L.ZeroPadding1D((1, 2)), L.Cropping1D((1, 0)), L.UpSampling1D(3), L.Flatten(), L.Reshape((-1, 1, 2))]
    twos = [L.Flatten(**FIRST), L.Reshape((2, -1)), L.Permute((3, 1, 2)), L.ZeroPadding2D(((1, 0), (0, 2)), **FIRST)]
    twos += [L.Cropping2D(((0, 1), (2, 1))), L.UpSampling2D((2, 3)), L.UpSampling2D(2, interpolation="bilinear")]
    twos += [L.UpSampling2D((1, 2), **FIRST)]
    threes = [L.ZeroPadding3D((1, 0, 1)), L.Cropping3D(((1, 0), (1, 1), (0, 0))), L.UpSampling3D((2, 1, 3))]
    groups = ((row, [L.RepeatVector(2)]), (line, ones), (image, twos), (volume, threes))
    return [layer(x) for x, layers in groups for layer in layers]


def merging(kit):
    L, a, b, c, row = kit.layers, kit.input(3, 4), kit.input(3, 4), kit.input(3, 1), kit.input(4)
    outputs = [kind()([a, b, c]) for kind in (L.Add, L.Multiply, L.Average, L.Maximum, L.Minimum, L.Concatenate)]
    outputs += [L.Subtract()([a, b]), L.Add()([a, row]), L.Concatenate(1)([a, b]), L.Dot(1)([a, c])]
    return [*outputs, L.Dot(-1, normalize=True)([a, b]), L.Dot((2, 1))([a, row]), L.Dot(1)([row, L.ReLU()(row)])]


def preprocessing(kit):
    L, image, row, ids, one = kit.layers, kit.input(5, 8, 3), kit.input(3), kit.input(3, below=4), kit.input(1, below=4)
    layers = [L.Rescaling(0.5, -1), L.Rescaling([1.0, 2.0, 3.0]), L.Normalization(), L.Normalization(axis=None)]
    layers += [
        L.Normalization(1, [1.0, 2, 3, 4, 5], 4.0 * np.ones(5)),
        L.Normalization(mean=1, variance=2, invert=True),
    ]
    layers += [L.Resizing(3, 9), L.Resizing(7, 3, "nearest"), L.Resizing(4, 4, crop_to_aspect_ratio=True)]
    layers += [L.CenterCrop(2, 5), L.CenterCrop(6, 4), L.RandomCrop(3, 3), L.RandomFlip(), L.RandomRotation(0.2)]
    layers += [L.RandomZoom(0.2), L.RandomContrast(0.2), L.RandomBrightness(0.2), L.RandomTranslation(0.2, 0.2)]
    if kit.v3:
        kit.suffixes = ["keras"]
        layers += [L.Resizing(4, 4, pad_to_aspect_ratio=True, fill_value=1.0), L.Pipeline([L.RandomFlip(), L.Dense(2)])]
        layers += [L.RandomHue(0.2), L.RandomGrayscale(), L.RandomShear(0.2), L.RandomSharpness(0.2), L.MixUp()]
        layers += [L.RandomSaturation(0.2), L.RandomInvert(), L.RandomErasing(), L.RandomGaussianBlur(), L.CutMix()]
        layers += [L.RandomPerspective(), L.RandomElasticTransform(), L.RandomPosterization(4), L.Solarization(0.5)]
        layers += [L.RandomColorJitter(), L.RandomColorDegeneration(0.5), L.RandAugment(), L.AugMix()]
    else:
        layers += [L.RandomHeight(0.2), L.RandomWidth(0.2)]
    outputs = [layer(image) for layer in layers]
    outputs += [L.Discretization([-1.0, 0.0, 2.0], output_mode=mode)(row) for mode in ("int", "count")]
    outputs += [L.CategoryEncoding(4, mode)(ids) for mode in ("multi_hot", "count")]
    return [*outputs, L.CategoryEncoding(4, "one_hot")(one)]


def attention(kit):
    L, query, value, key, image = kit.layers, kit.input(3, 4), kit.input(None, 4), kit.input(3, 4), kit.input(2, 3, 2)
    heads = L.MultiHeadAttention
    outputs = [L.Attention()([query, value]), L.Attention(True)([query, key, query], use_causal_mask=True)]
    outputs += [L.Attention(True, "concat")([query, value]), L.AdditiveAttention()([query, value])]
    outputs += [heads(2, 3)(query, value), heads(2, 2, 3, use_bias=False, output_shape=(2, 3))(query, key, query)]
    outputs += [heads(1, 2)(value, value, use_causal_mask=True, return_attention_scores=True)]
    outputs += [heads(2, 2)(image, image), heads(2, 2, attention_axes=2)(image, image)]
    if kit.v3:
        outputs += [L.GroupQueryAttention(2, 4, 2, use_gate=True)(query, value)]
        outputs += [heads(2, 2, use_gate=True, sliding_window=2)(value, value)]
    return outputs


def recurrent(kit):
    L, x, fixed, h, c = kit.layers, kit.input(None, 2), kit.input(3, 2), kit.input(3), kit.input(3)
    everything = {"return_sequences": True, "return_state": True}
    outputs = [L.SimpleRNN(2, "relu", go_backwards=True, return_sequences=True)(x)]
    outputs += [L.LSTM(3, **everything)(x, initial_state=[h, c]), L.GRU(3, **everything)(x, initial_state=h)]
    outputs += [L.GRU(2, reset_after=False)(x), L.LSTM(2, recurrent_activation="hard_sigmoid", use_bias=False)(x)]
    outputs += [L.GRU(2, unroll=True, return_sequences=True)(fixed), L.RNN(L.SimpleRNNCell(2))(x)]
    outputs += [L.RNN([L.LSTMCell(2), L.GRUCell(3), L.LSTMCell(1)], return_sequences=True)(x)]
    outputs += [L.LSTMCell(3)(h, [h, c])]
    return outputs + ([] if kit.v3 else [L.GRU(2, time_major=True, return_sequences=True)(fixed)])


def wrappers(kit):
    L, x, h, film = kit.layers, kit.input(None, 2), kit.input(2), kit.input(3, 4, 3, 2)
    both = L.Bidirectional
    outputs = [both(L.SimpleRNN(2, return_sequences=True), mode)(x) for mode in ("concat", "sum", "ave", "mul", None)]
    outputs += [both(L.GRU(2, return_state=True))(x, initial_state=[h, L.ReLU()(h)])]
    outputs += [both(L.LSTM(2), backward_layer=L.GRU(3, go_backwards=True))(x), L.TimeDistributed(L.Dense(2))(x)]
    inner = kit.keras.Sequential(
        [kit.keras.Input((4, 3, 2)), L.BatchNormalization(), L.DepthwiseConv2D(1), L.Conv2D(1, 2)]
    )
    outputs += [L.TimeDistributed(inner)(film), L.ConvLSTM2D(2, 2, 2, "same", return_sequences=True)(film)]
    outputs += [L.ConvLSTM1D(1, 2, dilation_rate=2, return_state=True)(L.Reshape((3, 6, 4))(film))]
    return [*outputs, L.ConvLSTM3D(1, (2, 1, 1), go_backwards=True)(L.Reshape((3, 4, 3, 2, 1))(film))]


def time_distributed(kit):
    """Keras 3 runs the inner layer once for each time step, and does not check the rank of its input."""
    if not kit.v3:
        return None
    L, line, volume, sounds = kit.layers, kit.input(None, 4), kit.input(2, 3, 2, 2), kit.input(None, 2, 40)
    each = L.TimeDistributed
    outputs = [each(L.GlobalAveragePooling1D())(line), each(L.GlobalMaxPooling1D(keepdims=True))(line)]
    outputs += [each(L.GlobalAveragePooling1D())(volume), each(L.GlobalMaxPooling1D(**FIRST))(volume)]
    outputs += [each(L.GlobalAveragePooling2D())(volume[..., 0])]
    mel = L.MelSpectrogram(16, 8, num_mel_bins=4, top_db=5)
    return [*outputs, each(mel)(sounds[:, :, 0]), each(each(mel))(sounds)]


def stateful(kit):
    L, x, step = kit.layers, kit.input(3, 2, batch=2), kit.input(1, 2, batch=1)
    both = L.Bidirectional(L.SimpleRNN(2, stateful=True))
    started = L.LSTM(2, stateful=True)(x, initial_state=[x[:, 0], x[:, 1]])
    return [L.LSTM(2, stateful=True)(x), L.GRU(2, stateful=True, return_sequences=True)(step), both(x), started]


def masks(kit):
    L, ids, x, h = kit.layers, kit.input(None, below=7, padded=True), kit.input(None, 2, padded=True), kit.input(2)
    words, steps = L.Embedding(7, 2, mask_zero=True)(ids), L.Masking()(x)
    sequences = {"return_sequences": True}
    # The average shows which mask reached it.
    passing = [
        L.Dense(2),
        L.BatchNormalization(),
        L.LayerNormalization(),
        L.Dropout(0.1),
        L.ReLU(),
        L.PReLU(shared_axes=[1]),
    ]
    passing += [L.Activation("tanh"), L.Conv1D(1, 1), L.TimeDistributed(L.Dense(2)), L.Rescaling(2.0), L.Identity()]
    passing += [L.UnitNormalization(), L.EinsumDense("abc,cd->abd", (None, 2))]
    passing += [L.SimpleRNN(2, **sequences), L.Bidirectional(L.GRU(1, **sequences)), L.Normalization()]
    passing += [kit.keras.Sequential([kit.keras.Input((None, 2)), L.Dense(2)])]
    results = [layer(words) for layer in passing]
    for merge in (L.Add, L.Multiply, L.Maximum, L.Concatenate):
        results += [merge()([words, steps]), merge()([L.Conv1D(2, 1)(x), words])]
    results += [L.Concatenate(1)([words, steps]), L.Attention()([words, steps])]
    results += [L.MultiHeadAttention(1, 2)(L.Dense(2)(words), L.Dense(2)(steps))]
    block = L.Dense(2)(words)
    results += [L.MultiHeadAttention(1, 2, dropout=0.1)(block, block, use_causal_mask=True)]
    results += [L.Add()([block, results[-1]]), L.ReLU()(block), L.Dense(2)(L.Dense(2)(L.Dense(2)(block)))]
    outputs = [L.GlobalAveragePooling1D()(result) for result in results] + results[-6:-3]
    outputs += [L.LSTM(2, return_state=True, **sequences)(words), L.GRU(2, **sequences)(steps, initial_state=h)]
    outputs += [L.GRU(2, go_backwards=True)(words), L.SimpleRNN(2, zero_output_for_mask=True)(steps)]
    outputs += [L.GRU(2, **sequences)(words, initial_state=h, mask=ids > 2 if kit.v3 else None)]
    outputs += [L.Bidirectional(L.SimpleRNN(2))(steps, initial_state=[h, L.ReLU()(h)])]
    return [*outputs, L.Bidirectional(L.LSTM(1, **sequences))(steps), L.Masking(1.0)(x)]


def masked_nans(kit):
    """Without an epsilon, normalizing the zeros of a masked step gives NaN, which Keras 3's average leaves out."""
    if not kit.v3:
        return None
    L = kit.layers
    return [L.GlobalAveragePooling1D()(L.LayerNormalization(epsilon=0)(L.Masking()(kit.input(None, 3, padded=True))))]


def masks_of_other_ranks(kit):
    """Keras 3 does not apply the mask of an operand to which it has to add an axis."""
    L, grid, other = kit.layers, kit.input(4, 4, 2, padded=True), kit.input(4, 4, 2)
    steps = L.Masking()(kit.input(4, 2, padded=True))
    operands = [[other, steps], [steps, other]] + ([[other, steps, L.Masking()(grid)]] if kit.v3 else [])
    return [merge()(each) for merge in (L.Add, L.Multiply, L.Maximum, L.Minimum) for each in operands] + [grid * 2]


def convolutions_with_two_batch_axes(kit):
    if kit.v3:
        return None
    L, lines, images = kit.layers, kit.input(None, 4, 3), kit.input(2, 4, 4, 3)
    layers = [L.Conv1D(2, 2, activation="relu"), L.Conv1D(2, 2, padding="causal", activation=L.Softmax(1))]
    return [layer(lines) for layer in layers] + [
        L.Conv2D(2, 3, 2, "same")(images),
        L.TimeDistributed(layers[0])(images),
    ]


def nesting(kit):
    L, keras, x, y = kit.layers, kit.keras, kit.input(3, name="left"), kit.input(3, name="right")
    shared, frozen = L.Dense(3, name="shared"), L.Dense(3, trainable=False)
    a, b = keras.Input((3,)), keras.Input((3,))
    tower = keras.Sequential([keras.Input((3,)), frozen, L.BatchNormalization(), L.Dense(3)])
    pair = keras.Model([a, b], [tower(shared(a)), L.BatchNormalization()(L.Dense(3)(tower(b)))])
    bare = keras.Sequential([L.Dense(3), L.BatchNormalization(), L.Dense(3)])
    first, second = pair([x, y])
    third, fourth = pair([bare(second), shared(first)])
    outputs = {"z": L.Dense(3)(bare(fourth)), "a": third, "m": shared(y), "b": pair([third, x])[1]}
    bare.trainable = False
    return keras.Model({"left": x, "right": y}, outputs)


def sequential(kit):
    L = kit.layers
    return kit.keras.Sequential(
        [kit.input(4, 2), L.Conv1D(2, 2), L.BatchNormalization(), L.Flatten(), L.Dense(2, "relu")]
    )


def custom(kit):
    class Scale(kit.layers.Layer):
        def __init__(self, shift, **options):
            super().__init__(**options)
            self.shift = shift

        def build(self, shape):
            self.factor = self.add_weight(name="factor", shape=shape[-1:])

        def call(self, x):
            return x * self.factor + self.shift

        def get_config(self):
            return {**super().get_config(), "shift": self.shift}

    def cube(x):
        return x * x * x

    L, x = kit.layers, kit.input(3)
    inner = kit.keras.Sequential([kit.keras.Input((3,)), L.Dense(3), Scale(2.0), L.Dense(3, cube)])
    return [L.Lambda(lambda x: abs(x), name="magnitude")(inner(Scale(1.0)(x)))]


def keras_operators(kit):
    if not kit.v3:
        return None
    ops, x, y, ids = kit.keras.ops, kit.input(3, 4), kit.input(3, 4), kit.input(2, below=3)
    positive = ops.abs(x) + 0.5
    unary = "negative square sign ceil floor round cos sin erf exp expm1 tanh sigmoid relu relu6 silu gelu elu selu "
    unary += "softplus softsign softmax log_softmax hard_sigmoid hard_silu leaky_relu zeros_like ones_like transpose "
    unary += "stop_gradient ravel flip normalize argmax sum cumsum"
    outputs = [getattr(ops, name)(x) for name in unary.split()]
    outputs += [getattr(ops, name)(positive) for name in ("log", "log2", "log10", "log1p", "sqrt", "rsqrt")]
    outputs += [x - y, 2 - x, x * np.arange(4.0, dtype="float32"), x / positive, positive**1.5, x // 2, x % 2, ids / 2]
    outputs += [ids * 0.5, ids + 1, x > y, x <= 0, ops.logical_xor(x > 0, y < 0), ops.where(x > 0, y, 0.5)]
    outputs += [ops.maximum(x, y), ops.clip(x, -1, 2), ops.cast(x, "int32"), ops.norm(x, axis=-1), ops.argmin(x, 1)]
    # Keras 3 takes -0 to be less than +0.
    outputs += [index(x * ops.cast(abs(x) > 9, "float32"), 1) for index in (ops.argmax, ops.argmin)]
    outputs += [
        getattr(ops, name)(x, axis=1, keepdims=True)
        for name in ["mean", "max", "min", "prod", "var", "std", "logsumexp"]
    ]
    outputs += [ops.matmul(x, ops.swapaxes(y, 1, 2)), ops.einsum("abc,adc->abd", x, y), ops.dot(x, np.ones(4, "f"))]
    outputs += [x[:, 1], x[..., ::-2], x[:, None, 1:, -1], ops.reshape(x, (-1, 6)), ops.moveaxis(x, 0, 2)]
    outputs += [ops.squeeze(ops.expand_dims(x, 1), 1), ops.concatenate([x, y], 1), ops.stack([x, y], -1)]
    outputs += [ops.split(x, 2, 2), ops.split(x, [1], 1), ops.unstack(x, axis=1), ops.tile(x, (2, 1))]
    outputs += [ops.repeat(x, 2, -1), ops.roll(x, 1, 2), ops.pad(x, [(0, 0), (1, 0), (1, 2)], "reflect")]
    outputs += [ops.take(x, [-1, 0], 1), ops.one_hot(ids, 3), ops.top_k(x, 2), kit.keras.activations.relu(x, 0.1, 2.0)]
    return [*outputs, ops.image.resize(x[..., None], (4, 6))]


def tensorflow_functions(kit):
    if kit.v3:
        return None
    kit.suffixes = ["h5"]
    x, y, ids = kit.input(None, 4), kit.input(None, 4), kit.input(2, below=3)
    positive, shape = tf.abs(x) + 0.5, tf.shape(x)
    unary = [tf.negative, tf.square, tf.floor, tf.round, tf.exp, tf.tanh, tf.sigmoid, tf.nn.relu, tf.nn.relu6]
    unary += [tf.nn.silu, tf.nn.gelu, tf.nn.leaky_relu, tf.nn.softmax, tf.nn.log_softmax, tf.zeros_like, tf.identity]
    outputs = [function(x) for function in (*unary, tf.transpose, tf.reduce_sum, tf.argmax, tf.cumsum, tf.norm)]
    outputs += [tf.math.log(positive), tf.math.rsqrt(positive), x - y, 2 - x, x * [1.0, 2, 3, 4], x / positive, x // 2]
    outputs += [positive**1.5, x > y, tf.equal(ids, 1), tf.logical_and(x > 0, y < 0)]
    outputs += [tf.where(x > 0, y, 0.5), tf.add_n([x, y])]
    outputs += [tf.clip_by_value(x, -1, 2), tf.cast(x, tf.int32), tf.math.l2_normalize(x, -1), tf.nn.gelu(x, True)]
    outputs += [tf.reduce_mean(x, [1, 2], True), tf.math.reduce_std(x, 1), tf.matmul(x, y, transpose_b=True)]
    outputs += [x[:, 1], x[..., ::-2], x[:, None, 1:, -1], x[:, : shape[1] - 1], tf.reshape(x, [shape[0], -1, 2])]
    outputs += [tf.squeeze(tf.expand_dims(x, 1), 1), tf.concat([x, y], 1), tf.stack([x, y], -1), tf.split(x, 2, 2)]
    outputs += [tf.split(x, [1, 3], -1), tf.unstack(x, axis=2), tf.tile(x, [1, 2, 1]), tf.repeat(x, 2, 1)]
    outputs += [
        tf.reverse(x, [1]),
        tf.pad(x, [[0, 0], [1, 0], [1, 2]], constant_values=2),
        tf.gather(x, [2, 0], axis=1),
    ]
    outputs += [tf.one_hot(ids, 3), tf.image.resize(x[..., None], (4, 6)), tf.transpose(x, [0, 2, 1])]
    outputs += [tf.range(shape[1]), tf.tensordot(x, np.ones((4, 2), "f"), 1), tf.nn.depth_to_space(x[:, None], 2)]
    node = {"name": "scaled", "op": "Sub", "input": ["a", "b"], "attr": {"T": {"type": "DT_FLOAT"}}}
    return [*outputs, kit.keras.src.engine.base_layer.TensorFlowOpLayer(node, "raw", {0: 2.0})([x])]


def integers(kit):
    L, small, whole = kit.layers, kit.input(6, 3, below=250, dtype="uint8"), kit.input(6, 3, below=90)
    outputs = [L.GlobalAveragePooling1D()(whole), L.GlobalMaxPooling1D()(small), L.MaxPooling1D()(whole)]
    outputs += [L.ReLU(40)(whole), L.Average()([whole, whole + 1]), L.Dot(1)([whole, whole]), small + small]
    outputs += [L.Resizing(12, 3)(L.Reshape((6, 3, 1))(small)), L.CategoryEncoding(90, dtype="int32")(whole[:, 0])]
    outputs += [L.UpSampling2D((3, 1), interpolation="bilinear")(L.Reshape((6, 3, 1))(x)) for x in (small, whole)]
    outputs += [L.Dense(2)(whole / 7 - 1), small / 3, L.SpectralNormalization(L.Embedding(90, 2))(whole[:, 0])]
    if not kit.v3:
        outputs += [L.RandomHeight(0.5)(L.Reshape((6, 3, 1))(small))]
        return [*outputs, whole / 7, tf.cast(whole * 2**24 / 7, "int32"), tf.math.divide_no_nan(whole, whole % 3)]
    ops, signed = kit.keras.ops, kit.input(6, 3, below=120, dtype="int8")
    outputs += [ops.sum(small, 1), ops.prod(signed[:, :3], 1), ops.max(small > 99, 1), ops.square(small > 99)]
    outputs += [small % 7, small > 300, small * 0.5, small + signed, L.Add()([small, signed]), ops.abs(small)]
    outputs += [ops.matmul(signed, ops.swapaxes(signed, 1, 2)), ops.round(whole, -1), ops.relu6(whole), whole // 0.1]
    wide = ops.cast(whole // 30, "int64")
    outputs += [L.Softmax()(wide), L.LeakyReLU()(wide), L.ReLU(negative_slope=0.5)(wide), L.Attention()([wide, wide])]
    outputs += [L.Masking()(small > 99)]
    # An array keeps its own type.
    fractions = np.array([[0.5, 1.75, 2.5]] * 3, np.float32)
    outputs += [ops.tensordot(whole, fractions, 1), ops.tensordot(small, np.full((3, 2), 9, np.int32), 1)]
    outputs += [ops.expand_dims(ops.stack([whole[0, :3], fractions]), 0)]
    return [*outputs, ops.log(ops.cast(whole, "int64")), ops.take(whole, whole[0, 0] // 20, 1)]


def kept_masks(kit):
    L, ids = kit.layers, kit.input(5, below=7, padded=True)
    words = L.Embedding(7, 2, mask_zero=True)(ids)
    results = [(kit.keras.ops if kit.v3 else tf).cast(words, "float32"), L.SpectralNormalization(L.Dense(2))(words)]
    results += [L.RandomFlip()(words), L.Bidirectional(L.SimpleRNN(1, return_sequences=True, unroll=True))(words)]
    if kit.v3:
        # Equal values are different tensors, and attention takes the mask off only its own.
        first, second = L.ReLU()(words), L.ReLU()(words)
        results += [L.Dense(2)(L.Dense(2)(L.MultiHeadAttention(1, 2)(first, first))), second]
        results += [kit.keras.ops.swapaxes(words, 1, 1)]
    query = L.Dense(2)(words)
    _, scores = L.MultiHeadAttention(1, 2)(query, query, use_causal_mask=True, return_attention_scores=True)
    return [*(L.GlobalAveragePooling1D()(result) for result in results), results[3], L.Softmax()(scores)]


def namesakes(kit):
    """Two layers are called `twin`, and one between them is shared."""
    L, x, start = kit.layers, kit.input(3), kit.keras.Input((3,))
    shared = L.Dense(3, name="shared")
    inner = kit.keras.Model(start, shared(L.Dense(3, name="twin")(start)))
    return [L.Dense(3)(L.Dense(3, name="twin")(shared(inner(x))))]


def named_functions(kit):
    """Functions whose names or parameters are those of others."""
    L, x, image = kit.layers, kit.input(3, 4), kit.input(4, 5, 3)
    if kit.v3:
        ops = kit.keras.ops
        outputs = [L.Activation(function)(x * 2) for function in (ops.gelu, kit.keras.activations.gelu, tf.nn.gelu)]
        outputs += [ops.pad(x, 1), ops.pad(x, (0, 1)), ops.roll(x, 2), ops.threshold(x, 0.3, 2.0), ops.celu(x, -2.0)]
        outputs += [ops.norm(x, 1, (2, 1)), ops.norm(x, 3, 1), ops.log_softmax(x, None), ops.arctan2(x, 0.5)]
        return [*outputs, L.AdaptiveAveragePooling2D((6, 2))(image)]
    outputs = [tf.image.transpose(image), tf.atan2(x, 0.5), tf.gather_nd(x, [[0, 1]]), tf.nn.silu(x, 2.0)]
    outputs += [tf.nn.crelu(x), tf.norm(x, 1, (2, 1)), tf.math.cumprod(x, 1), L.LayerNormalization([2, 1])(x)]
    for layout in ("channels_last", "channels_first"):
        outputs += [L.LocallyConnected2D(2, 2, (2, 1), data_format=layout, implementation=n)(image) for n in (1, 2, 3)]
    return outputs


def pictures(kit):
    L, image, tall = kit.layers, kit.input(5, 8, 3), kit.input(None, 4, 1)
    methods = ["bicubic", "lanczos3", "lanczos5"] + ([] if kit.v3 else ["area", "gaussian", "mitchellcubic"])
    outputs = [L.Resizing(3, 9, method)(tall) for method in methods]
    outputs += [L.Resizing(3, 3, crop_to_aspect_ratio=True)(tall), L.CenterCrop(6, 3)(tall)]
    networks = kit.keras.applications
    outputs += [network.preprocess_input(image) for network in (networks.vgg16, networks.densenet, networks.xception)]
    if kit.v3:
        return [*outputs, L.Resizing(2, 3, antialias=True)(tall), L.Resizing(3, 5, pad_to_aspect_ratio=True)(tall)]
    kit.suffixes = ["h5"]
    change, pixels, shades = tf.image, kit.input(5, 8, 3, below=255, dtype="uint8"), tf.sigmoid(image)
    plain = "flip_left_right flip_up_down rot90 per_image_standardization rgb_to_grayscale rgb_to_hsv hsv_to_rgb "
    outputs += [getattr(change, name)(shades) for name in f"{plain} rgb_to_yuv yuv_to_rgb".split()]
    adjusted = ("brightness", "contrast", "hue", "saturation")
    outputs += [getattr(change, f"adjust_{name}")(shades, 0.3) for name in adjusted]
    outputs += [change.grayscale_to_rgb(tall), change.central_crop(image, 0.6), change.resize_with_pad(image, 6, 6)]
    outputs += [change.crop_to_bounding_box(image, 1, 2, 3, 4), change.pad_to_bounding_box(image, 1, 2, 7, 10)]
    outputs += [change.resize_with_crop_or_pad(image, 8, 5), change.resize(image, (3, 3), "bicubic", True, True)]
    outputs += [change.convert_image_dtype(pixels, "float32"), change.convert_image_dtype(image, "uint8", True)]
    return [*outputs, change.extract_patches(image, [1, 2, 2, 1], [1, 2, 2, 1], [1, 1, 1, 1], "VALID")]


def lookups(kit):
    L, ids = kit.layers, kit.input(4, below=9, dtype="int64")
    kit.suffixes = ["keras"]
    adapted, words = L.IntegerLookup(), ["elm", "oak", "two words"]
    adapted.adapt(np.array([7, 7, 3, 5]))
    text = L.StringLookup(vocabulary=words, mask_token="", invert=True)(ids)
    known = L.StringLookup(mask_token="")
    known.adapt(np.array(["two words", "oak", "oak", "ash"]))
    outputs = [adapted(ids), known(text), L.IntegerLookup(vocabulary=[4, 2], mask_token=1, num_oov_indices=3)(ids)]
    outputs += [L.IntegerLookup(vocabulary=[40, 20], invert=True)(ids)]
    modes = ("multi_hot", "count")
    return outputs + [L.StringLookup(vocabulary=words[1:], mask_token="", output_mode=mode)(text) for mode in modes]


def stock_layers(kit):
    L, x, sound, stereo = kit.layers, kit.input(3), kit.input(40), kit.input(20, 2)
    networks = kit.keras.src.applications
    outputs = [networks.inception_resnet_v2.CustomScaleLayer(0.2)([x, L.ReLU()(x)])]
    outputs += [networks.convnext.LayerScale(0.1, 3)(networks.convnext.StochasticDepth(0.5)(x))]
    if not kit.v3:
        return outputs
    outputs += [L.MelSpectrogram(16, 5, 11, num_mel_bins=4, top_db=15)(sound)]
    outputs += [L.MelSpectrogram(16, 4, None, "hamming", 99, 3, power_to_db=False)(sound)]
    outputs += [L.STFTSpectrogram(mode, 6, 3)(stereo) for mode in ("log", "psd", "imag", "angle", "stft")]
    outputs += [L.STFTSpectrogram("real", 4, padding="same", expand_dims=True)(stereo)]
    return [*outputs, L.STFTSpectrogram("magnitude", 4, **FIRST)(L.Permute((2, 1))(stereo))]


def optimized(kit):
    """It needs the package tensorflow-model-optimization."""
    if kit.v3:
        return None
    import tensorflow_model_optimization as tfmot

    L, Sequential, image = kit.layers, kit.keras.Sequential, kit.input(4, 4, 2)
    kit.suffixes = ["h5"]
    layers = [L.Conv2D(3, 2), L.BatchNormalization(), L.ReLU(), L.DepthwiseConv2D(1, activation="relu"), L.Flatten()]
    network = Sequential([kit.keras.Input((4, 4, 2)), *layers, L.Dense(2, "tanh")])
    quantized = tfmot.quantization.keras.quantize_model(network)
    return [quantized(image), tfmot.sparsity.keras.prune_low_magnitude(L.Dense(2))(image)]


def without_path(function):
    """Bytecode names the file that it came from."""
    function.__code__ = function.__code__.replace(co_filename="model.py")
    return function


def lambdas(kit):
    L, ids, image = kit.layers, kit.input(5, below=7, padded=True), kit.input(2, 2, 3)
    kit.suffixes = ("keras", "h5")
    words = L.Embedding(7, 2, mask_zero=True)(ids)
    same, doubled = without_path(lambda x: x), without_path(lambda x, factor: x * factor)
    results = [L.Lambda(same)(words), L.Lambda(doubled, arguments={"factor": 2})(words)]
    results += [L.Lambda(doubled, mask=without_path(lambda x, mask: mask), arguments={"factor": 3})(words)]
    outputs = [L.GlobalAveragePooling1D()(result) for result in results]
    outputs += [L.Lambda(without_path(lambda x, mask: x[..., 0] * tf.cast(mask, x.dtype)), (5,))(words)]
    preprocess = kit.keras.applications.resnet50.preprocess_input
    return [*outputs, L.Lambda(preprocess if kit.v3 else without_path(preprocess))(image)]


def custom_namesakes(kit):
    """The author's own code under the names of Keras's."""

    class LayerNormalization(kit.layers.Layer):
        def call(self, x):
            return x * 2

    def gelu(x):
        return x * 3

    y = LayerNormalization(name="own_norm")(kit.input(3))
    return [kit.layers.Activation(gelu, name="own_gelu")(y) if kit.v3 else y]


MODELS = [activations, core, convolutions, pooling, normalization, reshaping, merging, preprocessing, attention]
MODELS += [recurrent, wrappers, stateful, masks, nesting, sequential, custom, keras_operators, tensorflow_functions]
MODELS += [integers, kept_masks, namesakes, named_functions, pictures, lambdas, custom_namesakes]
MODELS += [lookups, stock_layers, optimized, empty, time_distributed, masked_nans]
MODELS += [masks_of_other_ranks, convolutions_with_two_batch_axes]
