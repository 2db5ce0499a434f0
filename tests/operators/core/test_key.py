from tflite_exporter import OperatorKey

CUSTOM = 32


def test_keys_sort_by_builtin_then_custom_code_then_version():
    keys = [
        OperatorKey.for_builtin("ADD"),
        OperatorKey.for_builtin("TANH"),
        OperatorKey.for_tensorflow_op("Cumsum"),
        OperatorKey.for_tensorflow_op("Erf", allow_flex_ops=True),
        OperatorKey.for_builtin("SUB"),
        OperatorKey.for_builtin("FLOOR_DIV"),
        OperatorKey.for_builtin("FLOOR_DIV", 2),
    ]
    assert sorted(keys[3:] + keys[:3]) == keys
    assert [key.type for key in keys] == [0, 28, CUSTOM, CUSTOM, 41, 90, 90]


def test_flags_are_outside_the_identity():
    flex, bare = OperatorKey.for_tensorflow_op("Erf", allow_flex_ops=True), OperatorKey(CUSTOM, "FlexErf", 1)
    assert (flex, hash(flex)) == (bare, hash(bare))
    assert (flex.is_flex_op, flex.is_custom_op, flex.flex_tensorflow_op) == (True, False, "Erf")
    assert (bare.is_flex_op, bare.is_custom_op, bare.flex_tensorflow_op) == (False, False, "")
    assert bare != OperatorKey(CUSTOM, "FlexErf", 2)


def test_an_operator_off_the_flex_list_is_custom():
    key = OperatorKey.for_tensorflow_op("MyOp", allow_flex_ops=True)
    assert (key.custom_code, key.is_custom_op, key.is_flex_op) == ("MyOp", True, False)


def test_control_flow_and_tables_cannot_be_flex():
    def unsupported(op):
        return OperatorKey.for_tensorflow_op(op, allow_flex_ops=True).is_unsupported_flex_op

    assert all(map(unsupported, ["Switch", "RefMerge", "NextIteration", "HashTableV2"]))
    assert not unsupported("Erf")
