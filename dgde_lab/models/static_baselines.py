"""Ordinary networks for one graph. All are called as `model(x, graph)`."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from dgde_lab._checks import check_count, check_node_features
from dgde_lab.graphs import Graph
from dgde_lab.models.encoder import FeatureEncoder


class _Stack(nn.Module):
    """`num_layers` layers from in_channels to out_channels, with ReLU and dropout between."""

    def __init__(
        self,
        in_channels: int,
        hidden_channels: int,
        out_channels: int,
        num_layers: int = 2,
        *,
        dropout: float = 0.0,
        input_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        check_count("num_layers", num_layers)
        widths = [in_channels, *[hidden_channels] * (num_layers - 1), out_channels]
        self.in_channels, self.dropout = in_channels, nn.Dropout(dropout)
        first, *others = (self._layer(*pair) for pair in pairwise(widths))
        # The first layer keeps its weights, and gains the fast dropout for sparse features.
        encoder = FeatureEncoder(in_channels, widths[1], input_dropout)
        encoder.weight, encoder.bias = first.lin.weight, first.lin.bias
        first.lin = encoder
        self.layers = nn.ModuleList([first, *others])

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        """Outputs of shape (n, out_channels)."""
        *_, output = self._states(x, graph)
        return output

    def trajectory(self, x: Tensor, graph: Graph) -> Tensor:
        """The state after each layer but the last: (num_layers − 1, n, hidden_channels)."""
        *hidden, _ = self._states(x, graph)
        if not hidden:
            raise ValueError("A single layer has no hidden state. Use num_layers=2 or more.")
        return torch.stack(hidden)

    def _states(self, x: Tensor, graph: Graph) -> Iterator[Tensor]:
        check_node_features("x", x, graph.num_nodes, self.in_channels)
        apply, (*hidden, last) = self._on(graph, x.dtype), self.layers
        for layer in hidden:
            x = apply(layer, x).relu()
            yield x
            x = self.dropout(x)
        yield apply(last, x)

    def _layer(self, in_channels: int, out_channels: int) -> Any:
        """A module whose linear map is its `lin`."""
        raise NotImplementedError

    def _on(self, graph: Graph, dtype: torch.dtype) -> Callable[[Any, Tensor], Tensor]:
        raise NotImplementedError


class MLP(_Stack):
    """Layers that never look at the graph: what the features alone can do."""

    def _layer(self, in_channels: int, out_channels: int) -> Any:
        return nn.ModuleDict({"lin": nn.Linear(in_channels, out_channels)})

    def _on(self, graph: Graph, dtype: torch.dtype) -> Callable[[Any, Tensor], Tensor]:
        return lambda layer, z: layer.lin(z)


class GCN(_Stack):
    """PyG's GCNConv:  Z ← ReLU(Â Z W + b),  Â = D^-1/2 (A + I) D^-1/2."""

    def _layer(self, in_channels: int, out_channels: int) -> Any:
        from torch_geometric.nn import GCNConv

        return GCNConv(in_channels, out_channels, normalize=False)

    def _on(self, graph: Graph, dtype: torch.dtype) -> Callable[[Any, Tensor], Tensor]:
        normalized = graph.operator("gcn", dtype).to_sparse()
        return lambda layer, z: layer(z, normalized.indices(), normalized.values())


class GAT(_Stack):
    """PyG's GATConv, with up to 4 heads where they divide the width. It ignores edge weights."""

    def _layer(self, in_channels: int, out_channels: int) -> Any:
        from torch_geometric.nn import GATConv

        heads = math.gcd(out_channels, 4) if out_channels >= 16 else 1
        return GATConv(in_channels, out_channels // heads, heads)

    def _on(self, graph: Graph, dtype: torch.dtype) -> Callable[[Any, Tensor], Tensor]:
        return lambda layer, z: layer(z, graph.edge_index)
