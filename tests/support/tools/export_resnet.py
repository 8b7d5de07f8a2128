"""Writes timm's pretrained ResNet-50 as PyTorch exports it: export_resnet.py FILE."""

import sys

import timm
import torch

model = timm.create_model("resnet50.a1_in1k", pretrained=True).eval()
torch.onnx.export(
    model,
    (torch.zeros(1, 3, 224, 224),),
    sys.argv[1],
    input_names=["image"],
    dynamic_axes={"image": {0: "batch"}},
    dynamo=False,
)
