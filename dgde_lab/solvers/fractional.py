"""Solving D^β y = f(t, y) with the Caputo derivative."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dgde_lab._checks import (
    as_times,
    check_choice,
    check_count,
    check_increasing,
    check_positive,
)
from dgde_lab.solvers.fractional_weights import (
    as_order,
    corrector_weights,
    distributed_weights,
    predictor_weights,
    stability_limit,
)
from dgde_lab.solvers.history import History
from dgde_lab.solvers.mittag_leffler import check_order
from dgde_lab.solvers.runge_kutta import count_steps

METHODS = ("predictor", "predictor_corrector")
MAX_HISTORY = 2**29  # steps times the size of the state: 2 GB for each float32 buffer
_EXPLOSION = 1e3  # growth beyond this is an error, if the step is also too long to follow it

Order = float | Sequence[float] | Tensor


def fdeint(
    f: Callable[[Any, Tensor], Tensor],
    y0: Tensor,
    t: Any,
    beta: Order,
    step_size: float = 0.01,
    method: str = "predictor",
    *,
    memory: int | None = None,
    dy0: Tensor | None = None,
    order_weights: Order | None = None,
    check: bool = True,
    by_step: bool = False,
) -> Tensor:
    """Solve D^β y = f(t, y) from y(t[0]) = y0; the result has shape (len(t), *y0.shape).

    The predictor is  yₙ = y₀ + Σⱼ₌₀ⁿ⁻¹ h^β ((n − j)^β − (n − 1 − j)^β) / Γ(β + 1) · f(tⱼ, yⱼ).
    The whole history counts, to rounding, at a cost of N log² N for N steps. Output between two
    steps is interpolated linearly. First derivatives reach y0, dy0, β, the order weights and all
    that `f` uses.

    Args:
        beta: the order, in (0, 2]; with `order_weights`, several orders in (0, 1].
        method: "predictor", of order 1 and Euler's method at β = 1, or Adams's
            "predictor_corrector", of order min(2, 1 + β) on smooth problems.
        memory: keep only y0 and this many of the latest terms. The solution then drifts.
        dy0: y′(t[0]), which counts for β > 1 alone. It is 0 by default.
        order_weights: w ≥ 0, to solve the distributed-order equation Σⱼ wⱼ D^βⱼ y = f with the
            predictor on Grünwald–Letnikov weights.
        check: False returns a solution that has blown up, and spares a GPU one wait.
        by_step: hand `f` the number of the step, a Python int, in place of the time.

    Raises:
        ValueError: for a bad order, step or time, or a history past `MAX_HISTORY` numbers.
        FloatingPointError: if the state is not finite, or has grown a thousandfold on steps too
            long for the field. The message gives the stability limit.
    """
    check_choice("method", method, METHODS)
    check_positive("step_size", step_size)
    if memory is not None:
        check_count("memory", memory)
    if not (isinstance(y0, Tensor) and y0.is_floating_point() and y0.isfinite().all()):
        raise ValueError("y0 must be a tensor of finite floating-point numbers.")
    if dy0 is not None and dy0.shape != y0.shape:
        raise ValueError(f"dy0 must have y0's shape {tuple(y0.shape)}, not {tuple(dy0.shape)}.")
    times = as_times("t", t).detach().cpu()
    if not len(times):
        raise ValueError("t is empty. Give at least the starting time.")
    check_increasing("t", times)
    order, shares = _orders(beta, order_weights, method, y0.device)
    if len(times) == 1:
        return y0[None]

    places = (times - times[0]).numpy() / step_size
    # A time that is on the grid but for its rounding, perhaps to float32, counts as on it.
    places = np.where(np.isclose(places, places.round(), 2e-7, 1e-9), places.round(), places)
    count = count_steps(places[-1] * step_size, step_size)
    if count * y0.numel() > MAX_HISTORY:
        raise ValueError(
            f"{count:,} steps of a state with {y0.numel():,} numbers exceed the limit of "
            f"{MAX_HISTORY:,} for the history. Take longer steps or a smaller state."
        )
    if shares is None:
        weights = predictor_weights(order, step_size, count)
    else:
        weights = distributed_weights(order, shares, step_size, count)
    elapsed = step_size * torch.arange(count + 1, dtype=torch.float64, device=y0.device)
    clock = (elapsed + float(times[0])).to(y0.dtype).unbind()
    has_speed = dy0 is not None and shares is None and order.item() > 1

    def start(n: int) -> Tensor:
        return y0.add(dy0, alpha=n * step_size) if has_speed and dy0 is not None else y0

    def slope(n: int, y: Tensor) -> Tensor:
        value = f(n if by_step else clock[n], y)
        if value.shape != y0.shape:
            raise ValueError(
                f"f(t, y) must return y's shape {tuple(y0.shape)}, not {tuple(value.shape)}."
            )
        return value

    if method == "predictor":
        steps = _predictor(slope, start, weights, memory)
    else:
        adams = corrector_weights(order, step_size, count)
        steps = _predictor_corrector(slope, start, weights, adams, memory)

    below, above = np.floor(places).astype(int), np.ceil(places).astype(int).clip(max=count)
    wanted = {*below.tolist(), *above.tolist(), count - 1, count}
    states = {0: y0} | {n: y for n, y in enumerate(steps, 1) if n in wanted}
    if check:
        _check_bounded(lambda y: slope(count, y), states, order, step_size, method)
    return torch.stack(
        [
            states[low] if low == high else states[low].lerp(states[high], place - low)
            for low, high, place in zip(below, above, places.tolist(), strict=True)
        ]
    )


def _predictor(
    slope: Callable[[int, Tensor], Tensor],
    start: Callable[[int], Tensor],
    weights: Tensor,
    memory: int | None,
) -> Iterator[Tensor]:
    y = start(0)
    history = History(weights, y, memory)
    for n in range(len(weights)):
        y = start(n + 1) + history.push(slope(n, y))
        yield y


def _predictor_corrector(
    slope: Callable[[int, Tensor], Tensor],
    start: Callable[[int], Tensor],
    weights: Tensor,
    adams: tuple[Tensor, Tensor, Tensor],
    memory: int | None,
) -> Iterator[Tensor]:
    y = start(0)
    rough, fine = History(weights, y, memory), History(adams[1], y, memory)
    of_guess, first = adams[0].to(y), slope(0, y)
    for n, of_first in enumerate(adams[2].to(y).unbind()):
        current, base = slope(n, y) if n else first, start(n + 1)
        guess = base + rough.push(current)
        y = (base + fine.push(current)).addcmul(slope(n + 1, guess), of_guess)
        if memory is None or n < memory:
            y = y.addcmul(first, of_first)
        yield y


def _orders(
    beta: Any, order_weights: Any, method: str, device: torch.device
) -> tuple[Tensor, Tensor | None]:
    order = as_order(beta, device)
    check_order(order)
    if order_weights is None:
        if order.numel() != 1:
            raise ValueError("beta must be one number. For several orders, give order_weights too.")
        return order.reshape(()), None
    shares = as_order(order_weights, device)
    if order.dim() != 1 or shares.shape != order.shape or (order > 1).any():
        raise ValueError(
            "A distributed order needs a list of betas up to 1, and a weight for each."
        )
    if not (shares.isfinite().all() and (shares >= 0).all() and shares.any()):
        raise ValueError("order_weights must be finite, not negative, and not all zero.")
    if method != "predictor":
        raise ValueError("A distributed order is solved by method='predictor' alone.")
    return order, shares


@torch.no_grad()
def _check_bounded(
    slope: Callable[[Tensor], Tensor],
    states: dict[int, Tensor],
    order: Tensor,
    step_size: float,
    method: str,
) -> None:
    count = max(states)
    last, previous = states[count], states[count - 1]
    if not last.numel() or last.abs().max() < _EXPLOSION * (1 + states[0].abs().max()):
        return
    beta = float(order.min())
    limit = stability_limit(min(beta, 1), method)
    if last.isfinite().all():
        # Growth that the steps can follow is the equation's own, and no error.
        rate = (slope(last) - slope(previous)).abs().max() / (last - previous).abs().max()
        if not rate * step_size**beta > (limit if beta <= 1 else 0.5):
            return
    advice = (
        f"The {method} is stable only while λh^β stays below {limit:.2f}, where λ is the field's "
        f"fastest rate: at beta={beta:g} and step_size={step_size:g} that means λ below "
        f"{limit / step_size**beta:.3g}. Scale the field down, or lower step_size (which barely "
        "helps at small beta)."
        if beta <= 1
        else "Above beta=1 the stability limit on λh^β falls, to 0 for the predictor at beta=2. "
        "Lower step_size, or use method='predictor_corrector'."
    )
    raise FloatingPointError(
        f"The state blew up within {count} steps. {advice} If that is not the cause, f itself "
        "explodes or returns NaN."
    )
