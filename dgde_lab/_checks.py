"""Argument checks whose messages name the cause and the remedy."""

import difflib
import math
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
import torch
from torch import Tensor


def check_choice(kind: str, name: object, known: Iterable[str]) -> None:
    """Raise ValueError, with the nearest spelling, unless `name` is one of `known`."""
    known = list(known)
    if name not in known:
        nearest = difflib.get_close_matches(str(name).lower(), known, n=1)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise ValueError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(known)}.")


def check_positive(name: str, value: float) -> None:
    if not (math.isfinite(value) and value > 0):
        raise ValueError(f"{name} must be a positive finite number, not {value}.")


def check_count(name: str, value: int, minimum: int = 1) -> None:
    if not isinstance(value, Integral) or value < minimum:
        raise ValueError(f"{name} must be an integer of at least {minimum}, not {value!r}.")


def check_node_features(name: str, x: Tensor, num_nodes: int, channels: int) -> None:
    if x.shape != (num_nodes, channels):
        raise ValueError(
            f"{name} has shape {tuple(x.shape)}, but the graph has {num_nodes} nodes and the "
            f"model takes {channels} channels. Pass a tensor of shape ({num_nodes}, {channels})."
        )


def as_tensor(values: Any) -> Tensor:
    """A tensor stays where it is; anything else goes to the CPU."""
    if isinstance(values, Tensor):
        return values
    return torch.tensor(values.copy() if isinstance(values, np.ndarray) else values, device="cpu")


def as_indices(name: str, values: Any) -> Tensor:
    indices = as_tensor(values)
    if indices.numel() and (indices.is_floating_point() or indices.dtype == torch.bool):
        raise ValueError(f"{name} must hold integer node indices, not {indices.dtype}.")
    return indices.long()


def check_in_range(name: str, indices: Tensor, num_nodes: int) -> None:
    outside = indices[(indices < 0) | (indices >= num_nodes)]
    if len(outside):
        raise ValueError(
            f"{name} holds the node index {int(outside[0])}, which is out of range for "
            f"{num_nodes} nodes. Number the nodes from 0 to {num_nodes - 1}, or raise num_nodes."
        )


def as_times(name: str, values: Any) -> Tensor:
    """Finite times as a float64 vector: in float32, Unix times lie 128 s apart."""
    times = as_tensor(values if isinstance(values, Tensor) else np.asarray(values)).double()
    if times.dim() != 1:
        raise ValueError(f"{name} must be a vector of times, not of shape {tuple(times.shape)}.")
    if not times.isfinite().all():
        position = int((~times.isfinite()).nonzero()[0])
        raise ValueError(f"{name}[{position}] is {float(times[position])}; times must be finite.")
    return times


def check_increasing(name: str, times: Tensor) -> None:
    faults = (times.diff() <= 0).nonzero()
    if len(faults):
        k = int(faults[0])
        earlier, later = float(times[k]), float(times[k + 1])
        if earlier == later:
            raise ValueError(
                f"{name} must be strictly increasing, but {later} is repeated at positions {k} "
                f"and {k + 1}. Merge or drop the repeats, and keep large times in float64."
            )
        raise ValueError(
            f"{name} must be strictly increasing, but they are not sorted: {later} at position "
            f"{k + 1} follows {earlier}. Sort them first."
        )
