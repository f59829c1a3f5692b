"""GN-CDE:  dZ/ds = σ(Ã Z W),  with Ã a fusion of A·dt/ds and dA/ds.

Equation numbers are those of "Learning Dynamic Graph Embeddings with Neural Controlled
Differential Equations". Messages follow edges, so the paper's ÃZ is ÃᵀZ here.
"""

from typing import Any

import torch
from torch import Tensor, nn

from dgde_lab._checks import check_choice, check_count
from dgde_lab.models.cde import ACTIVATIONS, GraphCDE, contract_features, split_batch
from dgde_lab.solvers import Drive, Solver

# The most nodes for which a fusion's dense parameters are allocated.
MAX_NODES = {"premultiplied": 4096, "full": 32}


class SumFusion(nn.Module):
    """Ã = A·dt/ds + dA/ds, the form of the paper's experiments."""

    def forward(self, z: Tensor, drive: Drive) -> Tensor:
        return drive.graph_sum.propagate(z)


class PremultipliedFusion(nn.Module):
    """Ã = W₁ [A·dt/ds, dA/ds] W₂ with learned dense matrices (equation 8), starting as the sum."""

    def __init__(self, num_nodes: int) -> None:
        super().__init__()
        self.left = nn.Parameter(torch.eye(num_nodes))
        self.right = nn.Parameter(torch.eye(num_nodes).repeat(2, 1, 1))

    def forward(self, z: Tensor, drive: Drive) -> Tensor:
        def times(matrix: Tensor, z: Tensor) -> Tensor:
            return (matrix @ split_batch(z, len(matrix))).view_as(z)

        from_graph = drive.graph.propagate(times(self.right[0], z))
        from_change = drive.graph_change.propagate(times(self.right[1], z))
        return times(self.left, from_graph * drive.dt + from_change)


class FusedField(nn.Module):
    """Equation 8: layers Z ← σ(Ã Z W + b·dt/ds), with ReLU between them and `activation` last."""

    def __init__(self, channels: int, fusion: nn.Module, num_layers: int, activation: str) -> None:
        super().__init__()
        check_count("num_layers", num_layers)
        check_choice("activation", activation, ACTIVATIONS)
        self.fusion, self.activation = fusion, activation
        self.layers: Any = nn.ModuleList(nn.Linear(channels, channels) for _ in range(num_layers))

    def forward(self, z: Tensor, drive: Drive) -> Tensor:
        for depth, layer in enumerate(self.layers):
            mixed = self.fusion(z.relu() if depth else z, drive)
            # The bias belongs to the clock: while nothing moves, the state must not either.
            z = nn.functional.linear(mixed, layer.weight, layer.bias if drive.dt else None)
        return ACTIVATIONS[self.activation](z)


class FullField(nn.Module):
    """Equation 4: f(Z, A) has an output for each entry of dA and for dt, and meets them all."""

    def __init__(self, channels: int, num_nodes: int, activation: str) -> None:
        super().__init__()
        check_choice("activation", activation, ACTIVATIONS)
        self.num_nodes, self.activation = num_nodes, activation
        self.layer = nn.Linear(channels, channels * (1 + num_nodes**2))

    def forward(self, z: Tensor, drive: Drive) -> Tensor:
        if len(z) != self.num_nodes:
            raise ValueError(
                f"The full contraction was built for {self.num_nodes} nodes, and the path has "
                f"{len(z)}. Build it with num_nodes={len(z)}, or use fusion='sum'."
            )
        f = ACTIVATIONS[self.activation](self.layer(drive.graph.propagate(z))).view(*z.shape, -1)
        return f[..., 0] * drive.dt + f[..., 1:] @ drive.graph_change.to_dense().flatten()


class FeatureControlled(nn.Module):
    """Equation 11: adds g(Z, A)·dX/ds to a field, where X are the path's node features."""

    def __init__(self, field: nn.Module, channels: int, control_channels: int) -> None:
        super().__init__()
        self.field = field
        self.layer = nn.Linear(2 * channels, channels * control_channels)

    def forward(self, z: Tensor, drive: Drive) -> Tensor:
        g = self.layer(torch.cat([z, drive.graph.propagate(z)], 1)).tanh()
        return self.field(z, drive) + contract_features(g.view(*z.shape, -1), drive)


class GNCDE(GraphCDE):
    """The graph neural controlled differential equation; call it as `model(x0, path, t)`.

    Args:
        method, step_size: as in `solvers.Solver`, which also takes the remaining keywords
            (`grid`, `adjoint`, `rtol`, `atol`).
        fusion: "sum"; "premultiplied", with 3n² more parameters; or "full", the contraction of
            equation 4, for up to 32 nodes. The last two need `num_nodes`.
        num_layers: graph layers in the field.
        activation: the last one: "tanh", "identity", or the paper's "relu", under which the
            state can only grow.
        operator: the matrix made of each snapshot, one of `graphs.OPERATORS`.
        control_channels: the number of node features that the path carries as a second control.
    """

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        method: str = "rk4",
        step_size: float = 0.1,
        *,
        fusion: str = "sum",
        num_nodes: int | None = None,
        num_layers: int = 1,
        activation: str = "tanh",
        operator: str = "normalized_laplacian",
        control_channels: int = 0,
        **solver_options: Any,
    ) -> None:
        check_count("hidden_channels", hidden_channels)
        check_count("control_channels", control_channels, minimum=0)
        field = _field(fusion, hidden_channels, num_nodes, num_layers, activation)
        if control_channels:
            field = FeatureControlled(field, hidden_channels, control_channels)
        solver = Solver(method, step_size, **solver_options)
        super().__init__(field, in_channels, hidden_channels, out_channels, solver, operator)


def _field(
    fusion: str, channels: int, num_nodes: int | None, num_layers: int, activation: str
) -> nn.Module:
    check_choice("fusion", fusion, ("sum", *MAX_NODES))
    if fusion == "sum":
        return FusedField(channels, SumFusion(), num_layers, activation)
    if num_nodes is None:
        raise ValueError(f"fusion={fusion!r} has parameters for each node, so it needs num_nodes.")
    if num_nodes > MAX_NODES[fusion]:
        raise ValueError(
            f"fusion={fusion!r} is dense and limited to {MAX_NODES[fusion]} nodes, not "
            f"{num_nodes}. Use fusion='sum'."
        )
    if fusion == "premultiplied":
        return FusedField(channels, PremultipliedFusion(num_nodes), num_layers, activation)
    if num_layers != 1:
        raise ValueError("fusion='full' has a single layer; leave num_layers at 1.")
    return FullField(channels, num_nodes, activation)
