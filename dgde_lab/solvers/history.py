"""Weighted sums over a growing history, at nearly linear cost and with their own backward pass."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

_BLOCK = 16  # the newest terms are summed one by one
_LARGEST_DENSE_BLOCK = 32
_LARGEST_GRAM_MATRIX = 512  # above this, an FFT is the cheaper way to correlate


def convolve(a: Tensor, b: Tensor, length: int) -> Tensor:
    """The first `length` coefficients of the product of two series, laid along the last axis."""
    size = 1 << (a.shape[-1] + b.shape[-1]).bit_length()
    return torch.fft.irfft(torch.fft.rfft(a, size) * torch.fft.rfft(b, size), size)[..., :length]


class _Convolution:
    """Σⱼ₌₀ⁿ kernel[n − j] · xⱼ, known as soon as xₙ is.

    Whenever a block of L = 16·2ᵏ terms is complete, its share of the next L sums is added in one
    go (Hairer, Lubich and Schlichte's scheme). That is exact to rounding, for O(N log² N) work.
    """

    def __init__(self, kernel: Tensor, width: int, reach: int) -> None:
        self.count, self.reach = 0, reach
        self.reverse: _Convolution | None = None  # its gradient, during a backward pass
        self.kernel = torch.nn.functional.pad(kernel, (0, len(kernel) + _BLOCK))
        self.factors: dict[int, tuple[Tensor, Tensor]] = {}
        self.newest = self.kernel[:_BLOCK].flip(0)
        self.terms = kernel.new_empty(len(kernel), width)
        self.sums = kernel.new_zeros(len(kernel), width)

    def push(self, x: Tensor) -> Tensor:
        n = self.count
        self.count += 1
        self.terms[n] = x
        start = n - n % _BLOCK
        total = self.sums[n].addmv(self.terms[start : n + 1].T, self.newest[start - n - 1 :])
        if self.count % _BLOCK == 0 and self.count < len(self.terms):
            self._pass_on(min(self.count & -self.count, self.reach))
        return total

    def _pass_on(self, size: int) -> None:
        past = self.terms[self.count - size : self.count]
        future = self.sums[self.count : self.count + size]
        lags = self.kernel[1 : size + len(future)]
        if size <= _LARGEST_DENSE_BLOCK:
            future.addmm_(lags.unfold(0, size, 1).flip(1), past)
        elif len(lags) < self.reach:
            if len(lags) not in self.factors:
                self.factors[len(lags)] = _factor(lags, size)
            left, right = self.factors[len(lags)]
            future.addmm_(left, right @ past)
        else:  # short memory has cut the kernel off here, so it is not smooth
            future += convolve(past.T, lags, len(lags))[:, size - 1 :].T


def _factor(lags: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """Thin factors of the block T[i, j] = lags[i + size − 1 − j], right to rounding.

    A power law is a mix of exponentials, so the block's rank grows only with the logarithms of
    its size and of the precision, and columns at geometrically spaced lags span it.
    """
    rows, exact = len(lags) - size + 1, lags.double()
    rank = (
        math.ceil(math.log(8 * size) * math.log(4 / torch.finfo(lags.dtype).eps) / math.pi**2) + 2
    )
    chosen = np.unique(np.geomspace(1, size, 4 * rank).round().astype(int) - 1).tolist()
    columns = torch.stack([exact[start : start + rows] for start in chosen], 1)
    basis = torch.linalg.svd(columns, full_matrices=False).U[:, :rank]
    overlaps = convolve(basis.T.flip(1), exact, len(lags))[:, rows - 1 :].flip(1)
    return basis.to(lags), overlaps.to(lags)


class History:
    """`push(xₙ)` returns Σⱼ₌₀ⁿ kernel[n − j] · xⱼ, differentiable in every x and in the kernel.

    The kernel must be smooth, as a power law is. It takes len(kernel) pushes. With
    `memory`, only that many of the latest terms count.
    """

    def __init__(self, kernel: Tensor, like: Tensor, memory: int | None = None) -> None:
        reach = min(memory or len(kernel), len(kernel))
        kernel = torch.nn.functional.pad(kernel[:reach], (0, len(kernel) - reach)).to(like)
        self._forward = _Convolution(kernel.detach(), like.numel(), reach)
        self._token = kernel

    def push(self, x: Tensor) -> Tensor:
        total, self._token = _Push.apply(x, self._token, self._forward)
        return total


class _Push(torch.autograd.Function):
    """The gradient of a convolution is the same convolution run backwards in time.

    A token links each push to the one before, so that autograd visits them last to first. The
    first token is the kernel itself, which thus gets its gradient when all others are known.
    """

    @staticmethod
    def forward(ctx: Any, x: Tensor, token: Tensor, sums: _Convolution) -> tuple[Tensor, Tensor]:
        ctx.set_materialize_grads(False)
        ctx.sums, ctx.position, ctx.shape = sums, sums.count, x.shape
        return sums.push(x.reshape(-1)).view(x.shape), token.new_empty(0)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, grad: Tensor | None, token: Tensor | None) -> tuple[Any, ...]:
        sums, width = ctx.sums, ctx.shape.numel()
        if token is None:  # no later push takes part: a backward pass starts here
            sums.reverse = _Convolution(sums.kernel[: ctx.position + 1], width, sums.reach)
        reverse = sums.reverse
        grad = sums.kernel.new_zeros(width) if grad is None else grad.reshape(-1)
        grad_x = reverse.push(grad).view(ctx.shape)
        if ctx.position:
            return grad_x, grad.new_empty(0), None
        sums.reverse = None
        grad_kernel = None
        if ctx.needs_input_grad[1]:
            lags = _correlate(reverse.terms, sums.terms[: reverse.count])
            grad_kernel = torch.nn.functional.pad(lags, (0, len(sums.terms) - len(lags)))
        return grad_x, grad_kernel, None


def _correlate(reversed_grads: Tensor, terms: Tensor) -> Tensor:
    """Σₙ gradₙ · termₙ₋ₖ for each lag k."""
    count = len(terms)
    if count > _LARGEST_GRAM_MATRIX:
        return convolve(reversed_grads.T, terms.T, count).sum(0).flip(0)
    steps = torch.arange(count, device=terms.device)
    diagonals = (steps[:, None] + steps).flatten()
    products = (reversed_grads @ terms.T).flatten()
    return terms.new_zeros(2 * count).index_add(0, diagonals, products)[:count].flip(0)
