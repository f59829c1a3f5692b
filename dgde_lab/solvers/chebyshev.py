"""Applying a function of a sparse operator with a few products and no stored states."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor

from dgde_lab.graphs import Adjacency


def chebyshev_nodes(count: int, device: torch.device) -> Tensor:
    """The count + 1 points cos(πk / count), from 1 down to −1."""
    return torch.linspace(0, torch.pi, count + 1, dtype=torch.float64, device=device).cos()


def chebyshev_series(values: Tensor, tolerance: float) -> Tensor:
    """Coefficients of the polynomial through `values` at the nodes, less a negligible tail."""
    count = len(values) - 1
    series = torch.fft.rfft(torch.cat([values, values[1:-1].flip(0)])).real / count
    series = torch.cat([series[:1] / 2, series[1:-1], series[-1:] / 2])
    tail = series.detach().abs().flip(0).cumsum(0)
    return series[: max(int((tail > tolerance).sum()), 2)]


def apply_series(series: Tensor, matrix: Adjacency, x: Tensor) -> Tensor:
    """Σₖ series[k] Tₖ(Aᵀ) x, differentiable in the series and in x.

    A cut series is right only if A's eigenvalues are real and lie in [−1, 1].
    """
    return _Series.apply(series.to(x), x, matrix)


def _terms(multiply: Callable[[Tensor], Tensor], x: Tensor, count: int) -> Iterator[Tensor]:
    previous, current = x, multiply(x)
    yield from (previous, current)
    for _ in range(2, count):
        previous, current = current, multiply(current).lerp_(previous, -1.0)  # 2Ax − previous
        yield current


class _Series(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, series: Tensor, x: Tensor, matrix: Adjacency) -> Tensor:
        ctx.save_for_backward(series, x)
        ctx.matrix = matrix
        total = torch.zeros_like(x)
        for weight, term in zip(series, _terms(matrix.propagate, x, len(series)), strict=True):
            total.addcmul_(term, weight)
        return total

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor, None]:
        series, x = ctx.saved_tensors
        total, overlaps = torch.zeros_like(x), []
        terms = _terms(ctx.matrix.propagate_back, grad, len(series))
        for weight, term in zip(series, terms, strict=True):
            total.addcmul_(term, weight)
            if ctx.needs_input_grad[0]:
                overlaps.append(term.flatten() @ x.flatten())
        return torch.stack(overlaps) if overlaps else None, total, None
