"""PyTorch's side of training_benchmark: pytorch_steps.py FOLDER THREADS MEMORY_FORMAT."""

import sys
from pathlib import Path

import numpy
import torch
import torchvision


def main(folder: Path, threads: int, memory_format: torch.memory_format) -> None:
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    model = torchvision.models.resnet50().train()
    image, labels = torch.randn(8, 3, 224, 224), torch.randint(1000, (8,))
    numpy.save(folder / "image.npy", image.numpy())
    numpy.save(folder / "labels.npy", labels.numpy())
    torch.onnx.export(
        model,
        (image,),
        folder / "model.onnx",
        input_names=["image"],
        training=torch.onnx.TrainingMode.TRAINING,
        do_constant_folding=False,
        dynamo=False,
    )
    model, image = model.to(memory_format=memory_format), image.to(memory_format=memory_format)
    optimizer = torch.optim.SGD(model.parameters(), lr=1e-4, momentum=0.9)
    print("ready", flush=True)
    for _ in sys.stdin:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(image), labels)
        loss.backward()
        optimizer.step()
        print(loss.item(), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), getattr(torch, sys.argv[3]))
