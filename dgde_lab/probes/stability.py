"""Eigenvalues, and what a solver's step does to each."""

import math

import torch
from torch import Tensor

from dgde_lab._checks import check_choice

_ORDERS = {"euler": 1, "midpoint": 2, "rk4": 4}


def amplification(eigenvalues: Tensor, step_size: float, method: str = "euler") -> Tensor:
    """|R(hλ)|: what one step of size h multiplies the size of a mode dx/dt = λx by.

    For these methods R is the Taylor series of exp, cut at their order. Above 1 the mode grows.
    """
    check_choice("method", method, _ORDERS)
    z = step_size * eigenvalues
    terms = (z**k / math.factorial(k) for k in range(1, _ORDERS[method] + 1))
    return sum(terms, torch.ones_like(z)).abs()
