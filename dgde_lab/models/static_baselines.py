"""Ordinary networks for one graph. All are called as `model(x, graph)`."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from dgde_lab._checks import check_count, check_node_features
from dgde_lab.graphs import Graph


class _Stack(nn.Module):
    """A linear encoder, `num_layers` layers of one width with ReLU, and a linear decoder."""

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        num_layers: int = 2,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_count("num_layers", num_layers)
        self.encoder = nn.Linear(in_channels, hidden_channels)
        self.layers = nn.ModuleList(self._layer(hidden_channels) for _ in range(num_layers))
        self.dropout = nn.Dropout(dropout)
        self.decoder = nn.Linear(hidden_channels, out_channels)

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        """Outputs of shape (n, out_channels)."""
        return self.decoder(self.dropout(self._states(x, graph)[-1]))

    def trajectory(self, x: Tensor, graph: Graph) -> Tensor:
        """The state before and after each layer: (num_layers + 1, n, hidden_channels)."""
        return torch.stack(self._states(x, graph))

    def _states(self, x: Tensor, graph: Graph) -> list[Tensor]:
        check_node_features("x", x, graph.num_nodes, self.encoder.in_features)
        states = [self.encoder(x)]
        apply = self._on(graph, x.dtype)
        for layer in self.layers:
            states.append(apply(layer, self.dropout(states[-1])).relu())
        return states

    def _layer(self, channels: int) -> nn.Module:
        raise NotImplementedError

    def _on(self, graph: Graph, dtype: torch.dtype) -> Callable[[nn.Module, Tensor], Tensor]:
        raise NotImplementedError


class MLP(_Stack):
    """Layers that never look at the graph: what the features alone can do."""

    def _layer(self, channels: int) -> nn.Module:
        return nn.Linear(channels, channels)

    def _on(self, graph: Graph, dtype: torch.dtype) -> Callable[[nn.Module, Tensor], Tensor]:
        return lambda layer, z: layer(z)


class GCN(_Stack):
    """PyG's GCNConv:  Z ← ReLU(Â Z W + b),  Â = D^-1/2 (A + I) D^-1/2."""

    def _layer(self, channels: int) -> nn.Module:
        from torch_geometric.nn import GCNConv

        return GCNConv(channels, channels, normalize=False)

    def _on(self, graph: Graph, dtype: torch.dtype) -> Callable[[nn.Module, Tensor], Tensor]:
        normalized = graph.operator("gcn", dtype).to_sparse()
        return lambda layer, z: layer(z, normalized.indices(), normalized.values())
