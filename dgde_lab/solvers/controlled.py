"""Solving dZ/ds = field(Z, drive(s)) along a graph path."""

import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint
from torchdiffeq import odeint, odeint_adjoint

from dgde_lab._checks import check_choice, check_positive
from dgde_lab.solvers.basis import GraphBasis
from dgde_lab.solvers.drive import Drive
from dgde_lab.solvers.fractional import METHODS as FRACTIONAL_METHODS
from dgde_lab.solvers.fractional import fdeint
from dgde_lab.solvers.path import GraphPath
from dgde_lab.solvers.runge_kutta import MAX_STEPS, TABLEAUS, count_steps, output_from, runge_kutta
from dgde_lab.solvers.single_layer import Plan, layer_stages
from dgde_lab.solvers.splines import Spline

ADAPTIVE_METHODS = ("dopri5", "bosh3", "adaptive_heun")
_LARGE_STATE = 2**20  # numbers in a state from which memory counts for more than time
Read = Callable[[Tensor], Tensor]
Slope = Callable[[Tensor, Tensor], Tensor]


class _Leg(NamedTuple):
    """A stretch solved in one go, in its own variable u from 0. On it s = start + speed·u."""

    start: float
    speed: float
    dt: float
    step_size: float
    stops: np.ndarray  # the values of u at which the state is wanted; the last is handed on
    num_outputs: int  # how many of them the caller asked for


@dataclass(frozen=True)
class Solver:
    """How a controlled equation is integrated.

    Args:
        method: "euler", "midpoint" or "rk4" with fixed steps; "dopri5", "bosh3" or
            "adaptive_heun" with adaptive ones, which are told where the path has corners;
            "predictor" or "predictor_corrector" for D^β Z = field, as in `fdeint`.
        step_size: the fixed step, or the first adaptive one; always in clock time.
        grid: "uniform" steps evenly and gives the field each step's increment ΔA/Δs, so no
            lasting change is missed and the cost ignores the number of snapshots. "knots" also
            stops at every snapshot and gives dA/ds itself, which keeps the method's order.
        adjoint: get gradients by solving backwards, in memory that does not grow with the steps.
        rtol, atol: the adaptive methods' tolerances.
        checkpoint: keep only the input of each fixed step's field, and evaluate it again in the
            backward pass. By default, for states of a million numbers or more.
        beta: the order of the fractional methods.
    """

    method: str = "rk4"
    step_size: float = 0.1
    grid: str = "uniform"
    adjoint: bool = False
    rtol: float = 1e-4
    atol: float = 1e-6
    checkpoint: bool | None = None
    beta: float = 1.0

    def __post_init__(self) -> None:
        check_choice("method", self.method, [*TABLEAUS, *ADAPTIVE_METHODS, *FRACTIONAL_METHODS])
        check_choice("grid", self.grid, ("uniform", "knots"))
        for name in ("step_size", "rtol", "atol"):
            check_positive(name, getattr(self, name))
        if not 0 < self.beta <= 2:
            raise ValueError(f"beta must lie in (0, 2], not {self.beta}.")
        if self.method not in FRACTIONAL_METHODS and self.beta != 1:
            raise ValueError(
                f"{self.method} solves order 1 alone. For beta, use method='predictor'."
            )
        if self.method in FRACTIONAL_METHODS and (self.adjoint or self.grid != "uniform"):
            raise ValueError("A fractional method takes uniform steps, and has no adjoint.")

    def solve(
        self,
        field: nn.Module,
        z0: Tensor,
        path: GraphPath,
        t: Any,
        operator: str = "weights",
        clock_only: bool = False,
        read: Read = torch.positive,
    ) -> Tensor:
        """States at the clock times `t`, of shape (len(t), *z0.shape), from z0 at path.times[0].

        `field(z, drive)` sees the snapshots normalised by `operator`. Past the last snapshot the
        graph holds and the clock runs on. `clock_only` skips the legs on which a rectilinear
        path stops the clock, for a field that is zero there. `read`, a linear map of the
        channels, is applied to the output, if possible before the wide states are formed.
        """
        elapsed = path.elapsed_at(t)
        if self.method not in ADAPTIVE_METHODS:
            count_steps(elapsed[-1], self.step_size)
        basis = path.basis(operator, like=z0)
        # Backpropagation holds every drive anyway, so keeping them for the next step is free.
        keep = torch.is_grad_enabled() and not self.adjoint
        key = (self, basis)
        if keep and key not in path.drives:
            path.drives = {key: {}}
        drives = path.drives.get(key, {})

        def drive(leg: _Leg, u: float, step: tuple[float, float] | None = None) -> Drive:
            place = (leg.start, leg.dt, u, step)
            found = drives.get(place) or self._drive(path, basis, leg, u, step)
            if keep and step:
                drives[place] = found
            return found

        if self.method in FRACTIONAL_METHODS:
            return read(self._solve_fractional(field, z0, path, elapsed, drive, clock_only))
        z, outputs = z0, []
        for leg in self._legs(path, elapsed):
            if clock_only and not leg.dt:
                continue
            if leg.num_outputs == len(leg.stops):
                outputs.append(self._solve_leg(field, z, path, leg, drive, read))
            else:
                states = self._solve_leg(field, z, path, leg, drive, torch.positive)
                outputs.append(read(states[: leg.num_outputs]))
                z = states[-1]
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs)

    def adaptively(
        self, field: nn.Module, slope: Slope, z: Tensor, stops: np.ndarray, **options: Any
    ) -> Tensor:
        """States at `stops` of dz/du = slope(u, z), from u = 0. `field` holds the parameters."""
        # Left to choose its first step, torchdiffeq would differentiate through that choice.
        options = {"first_step": self.step_size, "max_num_steps": MAX_STEPS} | options
        return self._torchdiffeq(field, slope, z, stops, options)

    def _solve_fractional(
        self,
        field: nn.Module,
        z0: Tensor,
        path: GraphPath,
        elapsed: np.ndarray,
        drive: Callable[..., Drive],
        clock_only: bool,
    ) -> Tensor:
        h, is_held = self.step_size, path.interpolation == "rectilinear"
        if is_held and not clock_only:
            raise ValueError(
                "A fractional derivative weighs the past by clock time, and a rectilinear path "
                "changes while the clock stands still. Use another interpolation."
            )

        def slope(k: int, z: Tensor) -> Tensor:
            latest = np.searchsorted(path.elapsed, (k + 1e-9) * h, "right") - 1
            start, speed = (2.0 * latest, 0.0) if is_held else (0.0, 1.0)
            leg = _Leg(start, speed, 1.0, h, elapsed, len(elapsed))
            return field(z, drive(leg, k * h, (k * h, (k + 1) * h)))

        times = np.union1d([0.0], elapsed)
        return fdeint(slope, z0, times, self.beta, h, self.method, by_step=True)[-len(elapsed) :]

    def _legs(self, path: GraphPath, elapsed: np.ndarray) -> Iterator[_Leg]:
        if path.interpolation != "rectilinear":
            yield _Leg(0.0, 1.0, 1.0, self.step_size, elapsed, len(elapsed))
            return
        # The clock runs at its own pace from one change to the next, then waits for the graph.
        held, clock = 0, 0.0
        for k in np.flatnonzero(path.changes & (path.elapsed <= elapsed[-1])).tolist():
            due = elapsed[(elapsed >= clock) & (elapsed < path.elapsed[k])]
            stops = np.r_[due, path.elapsed[k]] - clock
            yield _Leg(2.0 * held, 0.0, 1.0, self.step_size, stops, len(due))
            gap = path.elapsed[k] - path.elapsed[k - 1]
            step = 1 / count_steps(gap, self.step_size) if self.method in TABLEAUS else 1.0
            yield _Leg(2.0 * k - 1, 1.0, 0.0, step, np.ones(1), 0)
            held, clock = k, path.elapsed[k]
        due = elapsed[elapsed >= clock]
        yield _Leg(2.0 * held, 0.0, 1.0, self.step_size, due - clock, len(due))

    def _drive(
        self,
        path: GraphPath,
        basis: GraphBasis,
        leg: _Leg,
        u: float,
        step: tuple[float, float] | None,
    ) -> Drive:
        s = leg.start + leg.speed * u
        uses_increments = self.grid == "uniform"

        def rate(spline: Spline) -> np.ndarray:
            if step is None:
                # A jump leg starts at a knot, where the spline would answer for the leg before.
                return leg.speed * spline.derivative(s if leg.dt else leg.start + 0.5)
            first, last = (leg.start + leg.speed * end for end in step)
            if uses_increments or not leg.dt:
                return (spline.evaluate(last) - spline.evaluate(first)) / (step[1] - step[0])
            return leg.speed * spline.derivative(min(max(s, first + 1e-9 * (last - first)), last))

        # The path keeps its drives; were they to keep it, its memory would wait for the collector.
        return Drive(weakref.proxy(path), basis, s, rate, leg.dt)

    def _grid(self, path: GraphPath, leg: _Leg) -> np.ndarray:
        """Step boundaries that cover the leg and do not depend on where output is wanted."""
        pieces: list[np.ndarray] = []
        start = 0.0
        if self.grid == "knots" and path.interpolation != "rectilinear":
            for end in path.elapsed[1:]:
                if start >= leg.stops[-1]:
                    return np.concatenate([*pieces, [start]])
                steps = count_steps(end - start, leg.step_size)
                pieces.append(np.linspace(start, end, steps, endpoint=False))
                start = end
        steps = count_steps(leg.stops[-1] - start, leg.step_size)
        return np.concatenate([*pieces, start + leg.step_size * np.arange(steps + 1)])

    def _solve_leg(
        self,
        field: nn.Module,
        z: Tensor,
        path: GraphPath,
        leg: _Leg,
        drive: Callable[..., Drive],
        read: Read,
    ) -> Tensor:
        if not leg.stops[-1]:
            return read(z[None])
        if self.method in ADAPTIVE_METHODS:
            corners = torch.from_numpy(_corners(path)).to(z.device)
            states = self.adaptively(
                field, lambda u, z: field(z, drive(leg, u.item())), z, leg.stops, jump_t=corners
            )
            return read(states)
        grid = self._grid(path, leg)
        bounds = grid.tolist()

        def drive_at(k: int, fraction: float) -> Drive:
            first, last = bounds[k], bounds[k + 1]
            return drive(leg, first + fraction * (last - first), (first, last))

        def slope(k: int, fraction: float, z: Tensor) -> Tensor:
            return field(z, drive_at(k, fraction))

        if not self.adjoint:
            recompute = z.numel() >= _LARGE_STATE if self.checkpoint is None else self.checkpoint
            layer: Any = getattr(field, "single_layer", None)
            if layer and leg.dt and not recompute and torch.is_grad_enabled():
                (linear, activation), tableau = layer, TABLEAUS[self.method]
                steps = range(len(grid) - 1)
                matrices = [[drive_at(k, node).graph_sum for node in tableau.nodes] for k in steps]
                plan = Plan(activation, tableau, np.diff(grid).tolist(), matrices)
                stages = layer_stages(z, linear.weight, linear.bias, plan)
                return output_from(read(stages), grid, leg.stops, self.method)
            lean = partial(checkpoint, slope, use_reentrant=False) if recompute else slope
            return runge_kutta(lean, z, grid, leg.stops, self.method, read)

        points = torch.from_numpy(grid).to(z.device)
        rounded = points.to(z.dtype).numpy(force=True)  # torchdiffeq hands u over in z's dtype

        def slope_at(u: Tensor, z: Tensor) -> Tensor:
            k = int(np.clip(np.searchsorted(rounded, u.item()) - 1, 0, len(grid) - 2))
            return slope(k, (u.item() - bounds[k]) / (bounds[k + 1] - bounds[k]), z)

        def grid_between(_field: Any, _z: Any, u: Tensor) -> Tensor:
            inner = points[(points > u.min()) & (points < u.max())]
            return torch.cat([u[:1], inner if u[0] < u[-1] else inner.flip(0), u[-1:]])

        interp = "linear" if self.method == "euler" else "cubic"
        options = {"grid_constructor": grid_between, "perturb": True, "interp": interp}
        return read(self._torchdiffeq(field, slope_at, z, np.r_[leg.stops, grid[-1]], options)[:-1])

    def _torchdiffeq(
        self,
        field: nn.Module,
        slope: Slope,
        z: Tensor,
        stops: np.ndarray,
        options: dict[str, Any],
    ) -> Tensor:
        times, places = np.unique(np.r_[0.0, stops], return_inverse=True)
        settings = {"method": self.method, "rtol": self.rtol, "atol": self.atol}
        if self.adjoint:
            settings["adjoint_params"] = tuple(field.parameters())
        try:
            states = (odeint_adjoint if self.adjoint else odeint)(
                slope, z, torch.from_numpy(times).to(z.device), options=options, **settings
            )
        except AssertionError as error:  # torchdiffeq's way to report an exploding state
            raise FloatingPointError(
                f"The {self.method} solver gave up ({str(error)[:40]}): the state has blown up, "
                f"or needs over {MAX_STEPS:,} steps. "
                "Use a bounded activation such as tanh, or a lower learning rate."
            ) from error
        return states[torch.from_numpy(places[1:]).to(z.device)]


def _corners(path: GraphPath) -> np.ndarray:
    """The knots around each change, and the last: there dA/ds jumps or swings."""
    if path.interpolation == "rectilinear":
        return np.empty(0)
    changes = np.flatnonzero(path.changes)
    reach = [changes - 1, changes, np.array([len(path.elapsed) - 1])]
    if path.interpolation == "hermite":  # it rings for one more interval
        reach.append(np.minimum(changes + 1, len(path.elapsed) - 1))
    return path.elapsed[np.setdiff1d(np.concatenate(reach), [0])]
