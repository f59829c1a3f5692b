"""What every controlled model shares: encode, integrate along the path, decode."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from dgde_lab._checks import check_choice, check_count, check_node_features
from dgde_lab.graphs import OPERATORS
from dgde_lab.solvers import Drive, GraphPath, Solver

ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "relu": torch.relu,
    "tanh": torch.tanh,
    "identity": torch.positive,
}


class GraphCDE(nn.Module):
    """Z(t₀) = ζ(x₀),  dZ/ds = field(Z, drive(s)),  output ℓ(Z(t)).

    `field` is any module that maps an (n, hidden_channels) state and a `solvers.Drive` to a
    derivative. ζ is a two-layer network and ℓ is linear. `operator`, one of
    `graphs.OPERATORS`, normalises each snapshot before the interpolation.
    """

    def __init__(
        self,
        field: nn.Module,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        solver: Solver | None = None,
        operator: str = "normalized_laplacian",
    ) -> None:
        super().__init__()
        check_count("in_channels", in_channels)
        check_count("hidden_channels", hidden_channels)
        check_count("out_channels", out_channels)
        check_choice("operator", operator, OPERATORS)
        self.in_channels, self.hidden_channels = in_channels, hidden_channels
        self.field, self.solver, self.operator = field, solver or Solver(), operator
        self.encoder = nn.Sequential(
            nn.Linear(in_channels, hidden_channels),
            nn.Tanh(),
            nn.Linear(hidden_channels, hidden_channels),
        )
        self.decoder = nn.Linear(hidden_channels, out_channels)

    def forward(self, x0: Tensor, path: GraphPath, t: Any) -> Tensor:
        """Outputs at the clock times `t`, of shape (len(t), n, out_channels).

        `x0`, of shape (n, in_channels), belongs to the path's first snapshot, whatever t[0] is.
        """
        return self.decoder(self.trajectory(x0, path, t))

    def trajectory(self, x0: Tensor, path: GraphPath, t: Any) -> Tensor:
        """The hidden states, of shape (len(t), n, hidden_channels)."""
        if not isinstance(path, GraphPath):
            raise TypeError(
                f"path must be a GraphPath, not {type(path).__name__}. "
                "Build one with GraphPath(snapshots, 'natural_cubic')."
            )
        check_node_features("x0", x0, path.num_nodes, self.in_channels)
        return self._solve(self.encoder(x0), path, t)

    def _solve(self, z0: Tensor, path: GraphPath, t: Any) -> Tensor:
        return self.solver.solve(self.field, z0, path, t, self.operator)


def contract_features(matrices: Tensor, drive: Drive) -> Tensor:
    """Each node's (hidden, channels) matrix, given flat, times its own dX/ds."""
    change = drive.feature_change
    if matrices.shape[-1] != change.shape[1]:
        raise ValueError(
            f"The path has {change.shape[1]} feature channels, and the model was built with "
            f"control_channels={matrices.shape[-1]}. Make them equal."
        )
    return (matrices * change[:, None]).sum(2)


def split_batch(z: Tensor, num_nodes: int) -> Tensor:
    """(n, d) as (graphs, num_nodes, d), for layers that own a parameter for each node."""
    if len(z) % num_nodes:
        raise ValueError(
            f"This model has parameters for {num_nodes} nodes, and the path has {len(z)}. "
            f"Build it with num_nodes={len(z)}."
        )
    return z.view(-1, num_nodes, z.shape[1])
