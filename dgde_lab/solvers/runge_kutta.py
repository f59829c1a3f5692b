"""Explicit Runge–Kutta steps on a given grid, with output anywhere between its points."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from dgde_lab._checks import check_count

MAX_STEPS = 100_000


class Tableau(NamedTuple):
    """A method in which each stage leans on the one before it alone."""

    nodes: tuple[float, ...]  # stage i is taken at t + nodes[i]·h, from z + nodes[i]·h·kᵢ₋₁
    weights: tuple[tuple[float, ...], ...]  # of θ, θ², … in bᵢ(θ); z(t + θh) = z + h Σ bᵢ(θ) kᵢ

    @property
    def ends(self) -> list[float]:
        """bᵢ(1), the weights of a whole step."""
        return [sum(polynomial) for polynomial in self.weights]


TABLEAUS = {
    "euler": Tableau((0.0,), ((1.0,),)),
    "midpoint": Tableau((0.0, 0.5), ((1.0, -1.0), (0.0, 1.0))),
    "rk4": Tableau(
        (0.0, 0.5, 0.5, 1.0),
        ((1.0, -3 / 2, 2 / 3), (0.0, 1.0, -2 / 3), (0.0, 1.0, -2 / 3), (0.0, -1 / 2, 2 / 3)),
    ),
}


def check_steps(num_steps: int, limit: int = MAX_STEPS, name: str = "num_steps") -> None:
    check_count(name, num_steps)
    if num_steps > limit:
        raise ValueError(f"{name} is limited to {limit:,}. Take fewer, longer steps.")


def count_steps(length: float, step_size: float) -> int:
    """The steps that cover `length`, where rounding error never adds one."""
    steps = length / step_size
    if steps > MAX_STEPS:
        raise ValueError(
            f"A step_size of {step_size:g} needs {steps:,.0f} steps to cover a time of "
            f"{length:g}, and the limit is {MAX_STEPS:,}. step_size is in the units of the "
            "times: raise it, or rescale the times (to days, say)."
        )
    return max(1, int(np.ceil(steps - 1e-9)))


def runge_kutta(
    slope: Callable[[int, float, Tensor], Tensor],
    z: Tensor,
    grid: np.ndarray,
    times: np.ndarray,
    method: str,
    read: Callable[[Tensor], Tensor] = torch.positive,
) -> Tensor:
    """States at the sorted `times`, of shape (len(times), *z.shape), from z at grid[0].

    `slope(k, θ, z)` is the derivative at the fraction θ of step k. Output comes from the
    method's own continuous extension, so asking for it changes no step. `read` is a linear map
    of the last dimension, applied to the output.
    """
    nodes, weights, sizes = TABLEAUS[method].nodes, TABLEAUS[method].ends, np.diff(grid)
    step_of, shares = _output_shares(grid, times, method)
    shares_by_step = shares.to(z).split(np.bincount(step_of).tolist())

    outputs = []
    for k, (h, output_shares) in enumerate(zip(sizes.tolist(), shares_by_step, strict=False)):
        slopes = [slope(k, 0.0, z)]
        for node in nodes[1:]:
            slopes.append(slope(k, node, z.add(slopes[-1], alpha=node * h)))
        if len(output_shares):
            outputs.append(
                output_shares @ torch.stack([read(part) for part in (z, *slopes)]).flatten(1)
            )
        for weight, stage in zip(weights, slopes, strict=True):
            if weight:
                z = z.add(stage, alpha=weight * h)
    return torch.cat(outputs).view(len(times), *z.shape[:-1], -1)


def output_from(stages: Tensor, grid: np.ndarray, times: np.ndarray, method: str) -> Tensor:
    """The same output from each step's first state and slopes, (steps, 1 + stages, ...)."""
    step_of, shares = _output_shares(grid, times, method)
    chosen = stages.index_select(0, torch.from_numpy(step_of).to(stages.device)).flatten(2)
    return (shares.to(stages)[:, None] @ chosen).view(len(times), *stages.shape[2:])


def _output_shares(grid: np.ndarray, times: np.ndarray, method: str) -> tuple[np.ndarray, Tensor]:
    """The step of each time, and the share in it of that step's first state and of each slope."""
    polynomials, sizes = np.array(TABLEAUS[method].weights), np.diff(grid)
    step_of = np.clip(np.searchsorted(grid, times) - 1, 0, len(sizes) - 1)
    fractions = (times - grid[step_of]) / sizes[step_of]
    powers = fractions[:, None] ** np.arange(1, polynomials.shape[1] + 1)
    shares = np.c_[np.ones(len(times)), sizes[step_of, None] * (powers @ polynomials.T)]
    return step_of, torch.from_numpy(shares)
