"""The model that a lab falls back on: the same every time, and leaving the reader's seed alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from dgde_lab.tasks import Task
from dgde_lab.training import fit


@contextmanager
def seeded(seed: int = 0) -> Iterator[None]:
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        yield


@torch.enable_grad()
def trained(model: Any, task: Task, epochs: int) -> Any:
    fit(model, task, epochs=epochs, progress=False)
    return model


def both_or_neither(model: object, task: object) -> None:
    if (model is None) != (task is None):
        raise ValueError("Give both a trained model and its task, or neither.")
