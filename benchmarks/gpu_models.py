"""The models of gpu_comparison.py, in plain PyTorch and with random weights."""

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

HEADS = 12
LAYERS = 6


def resnet50(side: int) -> nn.Module:
    model: nn.Module = torchvision.models.resnet50()
    # One batch sets the running statistics. Without that, the activations would overflow fp16.
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            nn.init.constant_(module.weight, 0.5)
    with torch.no_grad():
        model(torch.randn(4, 3, side, side))
    return model


class Block(nn.Module):  # type: ignore[misc]
    """The weights of one transformer layer."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.query, self.key, self.value, self.mix = (nn.Linear(width, width) for _ in range(4))
        self.widen, self.narrow = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)
        self.first_norm, self.second_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.width = width

    def heads(self, x: Tensor) -> list[Tensor]:
        shape = (x.shape[0], x.shape[1], HEADS, self.width // HEADS)
        return [part(x).view(shape).transpose(1, 2) for part in (self.query, self.key, self.value)]

    def attend(self, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> Tensor:
        scale = (self.width // HEADS) ** -0.5
        heads = functional.scaled_dot_product_attention(query, key, value, mask, scale=scale)
        return self.mix(heads.transpose(1, 2).flatten(2))

    def feed(self, x: Tensor) -> Tensor:
        return self.narrow(functional.gelu(self.widen(x)))


class MiniLm(nn.Module):  # type: ignore[misc]
    """An encoder with the layers and sizes of all-MiniLM-L6-v2."""

    def __init__(self, words: int) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(words, 384), nn.Embedding(512, 384)
        self.norm = nn.LayerNorm(384)
        self.blocks = nn.ModuleList(Block(384) for _ in range(LAYERS))

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        x = self.norm(self.words(ids) + self.positions.weight[: ids.shape[1]])
        bias = (1 - mask[:, None, None, :].to(x.dtype)) * -1e4
        for block in self.blocks:
            x = block.first_norm(x + block.attend(*block.heads(x), bias))
            x = block.second_norm(x + block.feed(x))
        return x


class Decoder(nn.Module):  # type: ignore[misc]
    """Takes one token, with the layers and sizes of distilgpt2. It returns logits and presents."""

    def __init__(self, words: int) -> None:
        super().__init__()
        self.words, self.positions = nn.Embedding(words, 768), nn.Embedding(1024, 768)
        self.norm, self.head = nn.LayerNorm(768), nn.Linear(768, words, bias=False)
        self.blocks = nn.ModuleList(Block(768) for _ in range(LAYERS))

    def pasts(self, length: int) -> list[Tensor]:
        return [self.head.weight.new_zeros(1, HEADS, length, 64) for _ in range(2 * LAYERS)]

    def forward(self, ids: Tensor, positions: Tensor, *pasts: Tensor) -> tuple[Tensor, ...]:
        x = self.words(ids) + self.positions(positions)
        presents: list[Tensor] = []
        for block in self.blocks:
            query, *latest = block.heads(block.first_norm(x))
            for own in latest:
                presents.append(torch.cat([pasts[len(presents)], own], 2))
            x = x + block.attend(query, *presents[-2:], None)
            x = x + block.feed(block.second_norm(x))
        return self.head(self.norm(x)), *presents
