"""Recognises files that are mistaken for convertible models, such as PyTorch's, and says what to do. None is loaded."""

from __future__ import annotations

import re

_EXPORT_FROM_TORCH = """
    torch.onnx.export(model.eval(), (example_input,), "model.onnx")
  and then run
    tflite-exporter convert model.onnx"""
_FROM_HUGGING_FACE = """For a model from Hugging Face, run
    optimum-cli export onnx --model NAME_OR_FOLDER exported
    tflite-exporter convert exported/model.onnx"""

_ZIP_MEMBER = re.compile(rb"PK\x03\x04.{22}(..)..", re.DOTALL)
_PROGRAM_MEMBERS = re.compile(
    rb"(^|/)(archive_format|archive_version|serialized_\w+\.(json|pt)|data/(weights|constants|aotinductor|sample_inputs)/"
    rb"|models/\w+\.json)"
)
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")


def advice_for(head: bytes, name: str) -> str | None:
    """What a file with this start and name is, and how to get a model from it. None if it is none of these."""
    zipped = _ZIP_MEMBER.match(head)
    member = head[zipped.end() :][: int.from_bytes(zipped[1], "little")] if zipped else b""
    if zipped and (_PROGRAM_MEMBERS.search(member) or name.endswith(".pt2")):
        return (
            "this is a program saved by torch.export. Export it to ONNX with\n"
            '    torch.onnx.export(torch.export.load("model.pt2"), f="model.onnx")\n'
            "  and then run\n    tflite-exporter convert model.onnx"
        )
    if member.endswith(b"data.pkl") or ((zipped or head.startswith(_PICKLE_STARTS)) and name.endswith((".pt", ".pth"))):
        return f"this is a PyTorch file. Load the model in PyTorch, export it with{_EXPORT_FROM_TORCH}"
    if head.startswith(_PICKLE_STARTS):
        return (
            "this is a Python pickle, which can run code and so is never loaded. "
            f"If it is a PyTorch model, load it there, export it with{_EXPORT_FROM_TORCH}"
        )
    if head[4:9] == b"\0\0\0\0{":
        return (
            f"this is a safetensors file, which has weights but no graph. {_FROM_HUGGING_FACE}\n"
            f"  For any other, load the weights into the model in PyTorch, export it with{_EXPORT_FROM_TORCH}"
        )
    if head.startswith(b"GGUF"):
        return (
            "this is a GGUF file, which has weights for llama.cpp but no graph. "
            f"Start from the model that it was made from. {_FROM_HUGGING_FACE}"
        )
    if head[4:8] == b"ORTM":
        return "this is in onnxruntime's own format; convert the .onnx file that it was made from"
    return None
