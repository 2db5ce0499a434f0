"""What MediaPipe's tasks would refuse or misread in a model that has labels."""

from __future__ import annotations

from collections.abc import Iterator

from tflite_exporter.operators.core.key import key_of
from tflite_exporter.schema.ir.dims import shape_text
from tflite_exporter.schema.ir.dtypes import BOOL, FLOAT32, UINT8
from tflite_exporter.schema.ir.model import Model, Signature
from tflite_exporter.writer.metadata.detector import Detector, find_detector

_PIXEL_TYPES, _SCORE_TYPES = (FLOAT32, UINT8), (FLOAT32, UINT8, BOOL)
_OTHER_TYPES = "use --io-type float32 or uint8"


def mediapipe_warnings(model: Model) -> Iterator[str]:
    signature = model.signatures[0]
    detector = find_detector(signature.graph)
    outputs = _detector_obstacles(detector, signature) if detector else _score_obstacles(signature)
    for obstacle in (*_graph_obstacles(model), *_image_obstacles(signature), *outputs):
        yield f"MediaPipe refuses {obstacle}"
    if detector and detector.options.get("use_regular_nms") and detector.options["max_classes_per_detection"] > 1:
        yield "MediaPipe misses detections of regular suppression unless max_classes_per_detection is 1"


def _graph_obstacles(model: Model) -> Iterator[str]:
    if len(model.signatures) > 1:
        yield "a model with several signatures; choose one with --signature"
    if caller := next((node for node in model.nodes() if node.subgraphs()), None):
        has = {"WHILE": "a loop", "IF": "a conditional", "CALL_ONCE": "variables or tables"}.get(caller.kind, "a call")
        yield f"a model with more than one subgraph, and this one has {has}; run it with LiteRT's interpreter"
    if flex := sorted({key.name for key in map(key_of, model.nodes()) if key.is_flex_op}):
        yield f"Flex operators, and this model has {', '.join(flex)}; cut them off with --inputs and --outputs"


def _image_obstacles(signature: Signature) -> Iterator[str]:
    """A model without an input of rank 4 may be one for sound or text."""
    inputs = zip(signature.input_names, signature.graph.inputs, strict=True)
    for name, value in [(name, value) for name, value in inputs if len(value.shape or ()) == 4][:1]:
        batch, second, _, channels = value.dims
        if len(signature.input_names) > 1:
            yield f"a model with inputs besides the image {name!r}; make them constant with --set"
        if channels != 3 or (isinstance(batch, int) and batch != 1):
            fix = "; give it a batch of 1 with --shape" if channels == 3 else ""
            fix = "; move its channels with --channels-last" if second == 3 != channels else fix
            yield f"an image that is not [1, height, width, 3], and {name!r} is {shape_text(value.shape)}{fix}"
        if value.dtype not in _PIXEL_TYPES:
            yield f"the {value.dtype} image {name!r}; {_OTHER_TYPES if value.quantization else 'make it float32'}"


def _score_obstacles(signature: Signature) -> Iterator[str]:
    for name, value in zip(signature.output_names, signature.graph.outputs, strict=True):
        if value.dtype not in _SCORE_TYPES:
            fix = _OTHER_TYPES if value.quantization else "leave it out of --outputs"
            yield f"the {value.dtype} output {name!r}; {fix}"


def _detector_obstacles(detector: Detector, signature: Signature) -> Iterator[str]:
    if len(signature.output_names) != 4 or len(set(detector.ports.values())) != 4:
        yield "a detector whose outputs are not just the four results of its last operator; name those with --outputs"
