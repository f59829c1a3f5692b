"""Backward sensitivity: how much the last state still depends on the state some layers before."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from dgde_lab.probes.jacobians import StateMap, check_dense

_MAX_ENTRIES = 2**27


@dataclass(frozen=True, repr=False)
class BackwardSensitivity:
    """∂x(T) / ∂x(T − ℓ) for each ℓ in `lags`. The methods give a spectral norm for each ℓ."""

    lags: list[int]
    jacobians: Tensor  # (lags, node at T, channel, node at T − ℓ, channel)

    def whole(self) -> Tensor:
        """All nodes on all nodes. At least 1 if the steps are symplectic."""
        return _norm(self.jacobians.flatten(3).flatten(1, 2))

    def column(self, source: int) -> Tensor:
        """One node's influence on the whole graph. At least 1 if the steps are symplectic."""
        return _norm(self.jacobians[:, :, :, self._checked(source)].flatten(1, 2))

    def between(self, source: int, target: int) -> Tensor:
        """One node's influence on another, or on itself. No lower bound holds for it."""
        return _norm(self.jacobians[:, self._checked(target), :, self._checked(source)])

    def pairs(self) -> Tensor:
        """`between` for all pairs of nodes: (lags, source, target)."""
        return _norm(self.jacobians.permute(0, 3, 1, 2, 4))

    def _checked(self, node: int) -> int:
        if not 0 <= node < self.jacobians.shape[1]:
            raise ValueError(
                f"A node must lie between 0 and {self.jacobians.shape[1] - 1}, not {node}."
            )
        return node


def _norm(matrices: Tensor) -> Tensor:
    """Infinite where the sensitivity has overflowed."""
    finite = matrices.isfinite().all(dim=(-2, -1))
    norms = torch.linalg.matrix_norm(matrices.nan_to_num(0, 0, 0), 2)
    return norms.where(finite, torch.inf)


def backward_sensitivity(
    steps: Sequence[StateMap], start: Tensor, lags: Iterable[int] | None = None
) -> BackwardSensitivity:
    """Run `steps` from the (n, channels) state `start`, and look back from the end.

    `model.steps(graph)` and `model.trajectory(x, graph)[0]` are the usual arguments, and any list
    of differentiable maps from state to state will do. `lags` are all from 0 by default.
    """
    check_dense(start)
    lags = sorted(set(map(int, range(len(steps) + 1) if lags is None else lags)))
    if not lags or lags[0] < 0 or lags[-1] > len(steps):
        raise ValueError(f"lags must lie between 0 and the number of steps, {len(steps)}.")
    if len(lags) * start.numel() ** 2 > _MAX_ENTRIES:
        raise ValueError(
            f"{len(lags):,} Jacobians of this size exceed the limit of {_MAX_ENTRIES:,} numbers. "
            f"Pass at most {_MAX_ENTRIES // start.numel() ** 2} lags."
        )
    states = [start.detach()]
    with torch.no_grad():
        for step in steps[:-1]:
            states.append(step(states[-1]))
    rows = torch.diag(start.new_ones(start.numel())).view(-1, *start.shape)
    kept = [rows] if lags[0] == 0 else []
    for lag in range(1, lags[-1] + 1):
        rows = _pull_back(steps[-lag], states[-lag], rows)
        if lag in lags:
            kept.append(rows)
    return BackwardSensitivity(lags, torch.stack(kept).unflatten(1, start.shape))


@torch.enable_grad()
def _pull_back(step: StateMap, state: Tensor, rows: Tensor) -> Tensor:
    """rows · the step's Jacobian."""
    state = state.detach().requires_grad_()
    after = step(state)
    # With create_graph, the sparse products take the route that vmap can follow.
    pull = torch.vmap(lambda row: torch.autograd.grad(after, state, row, create_graph=True)[0])
    return pull(rows).detach()
