"""TFLite metadata: what MediaPipe and the Task Library need to know to run a model."""
