#!/usr/bin/env bash
# pretrained.sh CACHE [FLAG]... fetches two pretrained models into CACHE, and compares
# Temper with ONNX Runtime on them. The flags are Google Benchmark's.
set -euo pipefail
cd "$(dirname "$0")/.."
cache=$1
shift
models=$cache/models
mkdir -p "$models"

if [[ ! -f $models/minilm.onnx || ! -f $models/resnet50.onnx ]]; then
  "$cache/torch/bin/hf" download Xenova/all-MiniLM-L6-v2 onnx/model.onnx --local-dir "$models/partial"
  "$cache/torch/bin/python" tests/support/tools/export_resnet.py "$models/partial/resnet50.onnx"
  mv "$models/partial/onnx/model.onnx" "$models/minilm.onnx"
  mv "$models/partial/resnet50.onnx" "$models/resnet50.onnx"
fi
build/release/bin/pretrained_benchmark "$models" "$@"
