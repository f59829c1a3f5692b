"""Runge–Kutta steps of one graph layer, dZ/ds = σ(MᵀZWᵀ + b), as a single node for autograd.

On small graphs, autograd's bookkeeping for each stage takes half as long as the arithmetic.
`_plainly` is the computation, and `_Stages` the same with its chain rule written out.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dgde_lab.graphs import Adjacency
from dgde_lab.graphs.sparse import fresh_aliases
from dgde_lab.solvers.runge_kutta import Tableau

# Each activation in place, and the gradient before it from that after it and its output.
_ACTIVATIONS: dict[str, tuple[Callable[[Tensor], Tensor], Callable[[Tensor, Tensor], Tensor]]] = {
    "tanh": (torch.tanh_, torch.ops.aten.tanh_backward.default),
    "relu": (torch.relu_, lambda grad, output: grad * (output > 0)),
    "identity": (torch.positive, lambda grad, _: grad),
}


class Plan(NamedTuple):
    activation: str
    tableau: Tableau
    sizes: Sequence[float]  # of the steps
    matrices: Sequence[Sequence[Adjacency]]  # M, for each stage of each step


def layer_stages(z: Tensor, weight: Tensor, bias: Tensor, plan: Plan) -> Tensor:
    """For each step its first state and its slopes: (steps, 1 + stages, n, channels)."""
    return _Stages.apply(z, weight, bias, plan)


def _plainly(z: Tensor, weight: Tensor, bias: Tensor, plan: Plan) -> Tensor:
    activate, steps = _ACTIVATIONS[plan.activation][0], []
    for h, matrices in zip(plan.sizes, plan.matrices, strict=True):
        parts = [z]
        for m, node, end in zip(matrices, plan.tableau.nodes, plan.tableau.ends, strict=True):
            at = parts[0].add(parts[-1], alpha=node * h)
            parts.append(activate(m.propagate(at) @ weight.T + bias))
            z = z.add(parts[-1], alpha=end * h)
        steps.append(torch.stack(parts))
    return torch.stack(steps)


class _Stages(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, start: Tensor, weight: Tensor, bias: Tensor, plan: Plan) -> Tensor:
        nodes, ends, activate = (
            plan.tableau.nodes,
            plan.tableau.ends,
            _ACTIVATIONS[plan.activation][0],
        )
        stages = start.new_empty(len(plan.sizes), 1 + len(nodes), *start.shape)
        z, transposed, mixed = start.clone(), weight.T, []
        for h, matrices, (first, *slopes) in zip(plan.sizes, plan.matrices, stages, strict=True):
            first.copy_(z)
            for k, (m, slope) in enumerate(zip(matrices, slopes, strict=True)):
                at = first.add(slopes[k - 1], alpha=nodes[k] * h) if k else first
                mixed.append(m.multiply(at, transposed=True))
                activate(torch.addmm(bias, mixed[-1], transposed, out=slope))
                z.add_(slope, alpha=ends[k] * h)
        ctx.plan = plan
        ctx.save_for_backward(start, weight, bias, stages, *mixed)
        return stages

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (start, weight, bias, stages, *mixed), plan = ctx.saved_tensors, ctx.plan
        if torch.is_grad_enabled():  # a higher derivative will be taken
            inputs = fresh_aliases(start, weight, bias)
            plain = _plainly(inputs[0], inputs[1], inputs[2], plan)
            return *torch.autograd.grad(plain, inputs, grad, create_graph=True), None
        nodes, ends, through = (
            plan.tableau.nodes,
            plan.tableau.ends,
            _ACTIVATIONS[plan.activation][1],
        )
        of_next, of_weight, of_bias = map(torch.zeros_like, (start, weight, start))
        for step, h in reversed(list(enumerate(plan.sizes))):
            (of_state, *of_slopes), (_, *slopes) = grad[step], stages[step]
            of_state = of_input = of_state + of_next
            for k in reversed(range(len(nodes))):
                of_slope = of_slopes[k].add(of_next, alpha=ends[k] * h)
                if k + 1 < len(nodes):
                    of_slope.add_(of_input, alpha=nodes[k + 1] * h)
                of_linear = through(of_slope, slopes[k])
                of_weight.addmm_(of_linear.T, mixed.pop())
                of_bias.add_(of_linear)
                of_input = plan.matrices[step][k].multiply(of_linear.mm(weight), transposed=False)
                of_state.add_(of_input)
            of_next = of_state
        return of_next, of_weight, of_bias.sum(0), None
