"""Fine-tunes MiniLM with `temper train` from Parquet, and checks the export with ONNX Runtime.

Usage: fine_tuning.py TEMPER [FLAG...]

The sentences come from a template, and the class is whether their adjective praises or blames. The
test set has only adjectives that training never sees, so it needs the pretrained weights.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import pyarrow
import pyarrow.parquet
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ADJECTIVES = [
    "awful terrible poor boring dreadful weak nasty dull horrible lousy disappointing bad".split(),
    "great splendid superb sweet brilliant fine fun good perfect fantastic amazing nice".split(),
]
THINGS = ["film", "meal at the hotel", "book", "concert", "service in that old shop", "trip"]
OPENINGS = ["The", "I think that the", "Last week's", "Everyone said that the"]


def write_shard(
    path: Path, adjectives: slice, rows: int, random: np.random.Generator
) -> dict[str, Any]:
    labels = random.integers(2, size=rows)
    texts = [
        "{} {} was {}.".format(
            *map(random.choice, [OPENINGS, THINGS, ADJECTIVES[label][adjectives]])
        )
        for label in labels
    ]
    tokens = AutoTokenizer.from_pretrained(MODEL)(texts, return_token_type_ids=False)
    columns = {"text": texts, **tokens, "label": labels}
    pyarrow.parquet.write_table(pyarrow.table(columns), path)
    return columns


def export_classifier(path: Path) -> None:
    torch.manual_seed(0)
    model = AutoModelForSequenceClassification.from_pretrained(MODEL, num_labels=2).eval()
    ids, names = torch.ones(2, 8, dtype=torch.int64), ["input_ids", "attention_mask"]
    axes = {name: {0: "batch", 1: "tokens"} for name in names}
    torch.onnx.export(
        model, (ids, ids.clone()), path, input_names=names, dynamic_axes=axes, dynamo=False
    )


def accuracy(model: Path, test: dict[str, Any]) -> float:
    session = onnxruntime.InferenceSession(model)
    guesses = [
        session.run(None, {"input_ids": [ids], "attention_mask": [mask]})[0].argmax()
        for ids, mask in zip(test["input_ids"], test["attention_mask"], strict=True)
    ]
    return float(np.mean(guesses == test["label"]))


def main(temper: str, *flags: str) -> int:
    with tempfile.TemporaryDirectory() as name:
        folder, random = Path(name), np.random.default_rng(0)
        for shard in range(2):
            write_shard(folder / f"train-{shard}.parquet", slice(8), 320, random)
        test = write_shard(folder / "test.parquet", slice(8, None), 200, random)
        model, trained = folder / "model.onnx", folder / "trained.onnx"
        export_classifier(model)
        command = [temper, "train", str(model), "--data", name, "--export", str(trained), "--json"]
        command += ["--batch", "16", "--learning-rate", "1e-4", *flags]
        ours = json.loads(subprocess.check_output(command))["test_accuracy"]
        before, after = accuracy(model, test), accuracy(trained, test)
    print(f"test accuracy: {before:.3f} before, {ours:.3f} after, {after:.3f} by ONNX Runtime")
    return 0 if ours >= 0.9 and abs(ours - after) <= 0.01 else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
