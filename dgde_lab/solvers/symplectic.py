"""Steps for  dp/dt = push(p, q, t),  dq/dt = velocity(p),  and gradients without stored states."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

Phase = tuple[Tensor, Tensor]  # momentum p and position q
_DRIFT_WORTH_A_WARNING = 0.01


class System(NamedTuple):
    """Hamilton's equations have push = −∇H_q(q) and velocity = ∇H_p(p)."""

    push: Callable[[Tensor, Tensor, float], Tensor]
    velocity: Callable[[Tensor], Tensor]


def symplectic_euler(system: System, p: Tensor, q: Tensor, t: float, h: float) -> Phase:
    p = p.add(system.push(p, q, t), alpha=h)
    return p, q.add(system.velocity(p), alpha=h)


def verlet(system: System, p: Tensor, q: Tensor, t: float, h: float) -> Phase:
    p = p.add(system.push(p, q, t), alpha=h / 2)
    q = q.add(system.velocity(p), alpha=h)
    return p.add(system.push(p, q, t + h), alpha=h / 2), q


def euler(system: System, p: Tensor, q: Tensor, t: float, h: float) -> Phase:
    return p.add(system.push(p, q, t), alpha=h), q.add(system.velocity(p), alpha=h)


def rk4(system: System, p: Tensor, q: Tensor, t: float, h: float) -> Phase:
    dp, dq, end_p, end_q = torch.zeros_like(p), torch.zeros_like(q), p, q
    for node, weight in ((0, 1 / 6), (0.5, 1 / 3), (0.5, 1 / 3), (1, 1 / 6)):
        stage_p, stage_q = p.add(dp, alpha=node * h), q.add(dq, alpha=node * h)
        dp, dq = system.push(stage_p, stage_q, t + node * h), system.velocity(stage_p)
        end_p, end_q = end_p.add(dp, alpha=weight * h), end_q.add(dq, alpha=weight * h)
    return end_p, end_q


def _undo_symplectic_euler(system: System, p: Tensor, q: Tensor, t: float, h: float) -> Phase:
    q = q.sub(system.velocity(p), alpha=h)
    return p.sub(system.push(p, q, t), alpha=h), q


def _undo_verlet(system: System, p: Tensor, q: Tensor, t: float, h: float) -> Phase:
    return verlet(system, p, q, t + h, -h)


METHODS = {"symplectic_euler": symplectic_euler, "verlet": verlet, "euler": euler, "rk4": rk4}
# These undo a step exactly, as long as the push does not depend on p.
INVERSES = {"symplectic_euler": _undo_symplectic_euler, "verlet": _undo_verlet}


def solve(system: System, p: Tensor, q: Tensor, method: str, h: float, num_steps: int) -> Phase:
    for k in range(num_steps):
        p, q = METHODS[method](system, p, q, k * h, h)
    return p, q


def solve_reversibly(
    system: System,
    p: Tensor,
    q: Tensor,
    method: str,
    h: float,
    num_steps: int,
    parameters: Sequence[Tensor],
) -> Phase:
    """As `solve`, but the backward pass rebuilds each state from the next instead of storing it.

    `parameters` are all the tensors that `system` uses and that may need a gradient.
    """
    learned = [tensor for tensor in parameters if tensor.requires_grad]
    return _Reversible.apply((system, method, h, num_steps), p, q, *learned)


class _Reversible(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, plan: Any, p: Tensor, q: Tensor, *parameters: Tensor) -> Phase:
        end = solve(plan[0], p, q, *plan[1:])
        ctx.plan = plan
        ctx.save_for_backward(p, q, *end, *parameters)
        return end

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *cotangent: Tensor) -> tuple[Tensor | None, ...]:
        system, method, h, num_steps = ctx.plan
        first_p, first_q, p, q, *parameters = ctx.saved_tensors
        totals = [torch.zeros_like(tensor) for tensor in parameters]
        for k in reversed(range(num_steps)):
            p, q = INVERSES[method](system, p, q, k * h, h)
            with torch.enable_grad():
                before = p.detach().requires_grad_(), q.detach().requires_grad_()
                after = METHODS[method](system, *before, k * h, h)
            gradients = torch.autograd.grad(
                after, [*before, *parameters], cotangent, materialize_grads=True
            )
            cotangent = gradients[:2]
            for total, gradient in zip(totals, gradients[2:], strict=True):
                total += gradient
        _warn_of_drift(torch.cat([p, q]), torch.cat([first_p, first_q]))
        return None, *cotangent, *totals


def _warn_of_drift(rebuilt: Tensor, start: Tensor) -> None:
    if (rebuilt - start).norm() > _DRIFT_WORTH_A_WARNING * start.norm().clamp(min=1):
        warnings.warn(
            "Running the steps backwards missed the first state by more than 1%: the dynamics "
            "amplify rounding errors, so these gradients are unreliable. Use model.double(), "
            'aggregation="normalized", or a smaller num_steps × step_size.',
            RuntimeWarning,
            stacklevel=1,
        )
