import math

import mpmath
import pytest
import torch
from helpers import assert_close
from hypothesis import given, settings
from hypothesis import strategies as st

from dgde_lab import mittag_leffler


def reference(z, beta):
    """The power series in as many digits as it needs; far out, the asymptotic expansion."""
    z, beta = mpmath.mpf(z), mpmath.mpf(beta)
    radius = abs(z) ** (1 / beta)
    with mpmath.workdps(40 + int(min(radius, 60) / 2)):
        if radius < 60:
            total, k = 0, 0
            while abs(term := z**k * mpmath.rgamma(beta * k + 1)) > 1e-25:
                total, k = total + term, k + 1
            return float(total)
        terms = range(1, int(50 / beta))
        tail = -mpmath.fsum(z**-k * mpmath.rgamma(1 - beta * k) for k in terms)
        if z > 0:
            return float(tail + mpmath.exp(min(radius, 1000)) / beta)
        pair = 2 * mpmath.exp(radius * mpmath.expjpi(1 / beta)).real / beta
        return float(tail + (pair if beta > 1 else pair / 2 if beta == 1 else 0))


def check(z, beta):
    expected = pytest.approx(reference(z, beta), rel=1e-9, abs=1e-14)
    assert mittag_leffler(z, beta).item() == expected


@pytest.mark.parametrize("beta", [0.02, 0.1, 0.5, 0.9, 0.999, 1, 1.001, 1.3, 1.7, 1.999, 2])
def test_agrees_with_mpmath_on_a_grid(beta):
    for size in (0, 1e-12, 0.099, 0.101, 0.7, 1, 1.5, 4, 30, 500, 1e5, 1e9):
        check(size, beta)
        check(-size, beta)


@settings(max_examples=200)
@given(z=st.floats(-80, 20), beta=st.floats(0.1, 2))
def test_agrees_with_mpmath_anywhere(z, beta):
    check(z, beta)


def test_a_pole_on_the_contour_does_no_harm():
    for k in range(13, 60):
        pole = 1.5 * (1 + 0.08j * k) ** 2
        beta = math.pi / math.atan2(pole.imag, pole.real)
        check(-(abs(pole) ** beta), beta)


def test_closed_forms():
    x = torch.linspace(0, 20, 401, dtype=torch.float64)
    assert_close(mittag_leffler(-x, 1.0), torch.exp(-x), 1e-13)
    assert_close(mittag_leffler(-x, 0.5), torch.special.erfcx(x), 1e-13)
    assert_close(mittag_leffler(-(x**2), 2.0), torch.cos(x), 1e-13)
    assert_close(mittag_leffler(x**2, 2.0), torch.cosh(x), 1e-12)


@pytest.mark.parametrize("beta", [0.3, 0.8, 1.0, 1.6])
def test_gradients_in_both_arguments(beta):
    z = torch.tensor([-40, -3, -0.05, 0, 0.05, 1.2], dtype=torch.float64, requires_grad=True)
    order = torch.tensor(beta, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(mittag_leffler, (z, order))


def test_broadcasts_and_keeps_the_dtype():
    z, beta = -torch.rand(3, 1), torch.tensor([0.5, 1.0])
    with torch.device("meta"):
        values = mittag_leffler(z, beta)
    assert values.dtype == torch.float32
    assert_close(values[:, 1], z[:, 0].exp(), 1e-6)


def test_limits():
    values = mittag_leffler(torch.tensor([-math.inf, math.inf, 1e30, math.nan]), 0.5)
    assert values[:3].tolist() == [0, math.inf, math.inf]
    assert values[3].isnan()


@pytest.mark.parametrize("beta", [0, -1, 2.1, math.nan])
def test_beta_out_of_range(beta):
    with pytest.raises(ValueError, match=r"beta must lie in \(0, 2\]"):
        mittag_leffler(torch.ones(2), beta)
