"""How a file says that its fused LSTMs are meant to keep their state."""

# An entry of its metadata. TensorFlow's converter writes a stateful layer and a stateless one alike, and has no such
# entry. Our stateless layers clear their own state.
STATEFUL_ENTRY = "stateful_lstm"
