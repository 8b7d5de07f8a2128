"""Training a model's weights, one batch at a time."""

import os
from collections.abc import Mapping, Sequence

from temper import _native
from temper._model import FilePath, Model, input_ports, load
from temper._runtime import Runtime, check_range
from temper._values import Array, to_feed


class Trainer:
    """Holds a model's weights and an optimizer's state. A call that fails changes neither.

    Any thread may call it. The calls release the GIL, and run one at a time.
    """

    def __init__(
        self,
        model: Model,
        *,
        labels: str | None = None,
        optimizer: str = "sgd",
        parameters: Sequence[str] = (),
        seed: int = 0,
        runtime: Runtime | None = None,
        **hyperparameters: float,
    ) -> None:
        """The loss is the sum of the model's first output.

        With `labels`, that output holds the scores of classes, and the loss is their cross-entropy
        with a new int64 input of that name. `parameters` names the weights to train; by default
        they are all but constants such as masks. `seed` decides the masks of Dropout.
        """
        check_range("seed", seed, 64)
        self._model = load(model)
        with_loss = (
            self._model if labels is None else _native.with_cross_entropy(self._model, labels)
        )
        self._inputs = input_ports(with_loss)
        self._runtime = runtime or Runtime()
        self._native = _native.Trainer.create(
            self._runtime._native,
            with_loss,
            optimizer,
            {name: float(value) for name, value in hyperparameters.items()},
            list(parameters),
            seed,
        )

    def step(self, batch: Mapping[str, object]) -> float:
        """Updates the weights, and returns the batch's loss before that. It need not be finite."""
        return self._native.step(to_feed(batch, self._inputs, self._runtime))

    @property
    def steps(self) -> int:
        """How many training steps have been taken, including those of a loaded checkpoint."""
        return self._native.steps()

    def weights(self) -> dict[str, Array]:
        """Returns copies of the weights, by their names in the model."""
        weights: dict[str, Array] = {}
        self._native.copy_weights(weights)
        return weights

    def save(self, path: FilePath) -> None:
        """Writes a checkpoint, unless `path` is a file of another kind.

        No other trainer can save to that file while this one exists.
        """
        self._native.save(os.fsencode(path))

    def load(self, path: FilePath) -> None:
        """Resumes from a checkpoint of the same model and kind of optimizer."""
        self._native.load(os.fsencode(path))

    def export(self, path: FilePath) -> None:
        """Writes the given model with the trained weights, unless `path` holds something else."""
        self._native.export(self._model, os.fsencode(path))
