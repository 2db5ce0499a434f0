#!/usr/bin/env bash
# Compile schema/*/protos/*.proto. The compiler is old on purpose: its output loads in protobuf 4.25 and every later one.
set -euo pipefail
cd "$(dirname "$0")/.."
tree=$(mktemp -d)
trap 'rm -rf "$tree"' EXIT
mkdir "$tree/tflite_exporter"
ln -s "$PWD/schema" "$tree/tflite_exporter/schema"
cd "$tree"
uvx --python 3.11 --from grpcio-tools==1.59.3 --with 'setuptools<80' python -m grpc_tools.protoc \
    -I. --python_out=. --pyi_out=. tflite_exporter/schema/*/protos/*.proto
