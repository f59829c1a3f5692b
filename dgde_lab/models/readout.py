"""The last part of the models that work on one graph, or on a batch of them."""

import torch
from torch import Tensor, nn

from dgde_lab._checks import check_choice, check_count
from dgde_lab.graphs import Graph

_REDUCTIONS = {"mean": "mean", "sum": "sum", "max": "amax"}


class Readout(nn.Module):
    """Perhaps pool the nodes of each graph in `graph.batch`, then `num_layers` linear layers."""

    def __init__(
        self, channels: int, out_channels: int, num_layers: int = 1, pooling: str | None = None
    ) -> None:
        super().__init__()
        check_count("out_channels", out_channels)
        check_count("decoder_layers", num_layers)
        if pooling is not None:
            check_choice("pooling", pooling, _REDUCTIONS)
        self.pooling, self.layers = pooling, nn.Sequential()
        for _ in range(num_layers - 1):
            self.layers.extend([nn.Linear(channels, channels), nn.LeakyReLU()])
        self.layers.append(nn.Linear(channels, out_channels))

    def forward(self, x: Tensor, graph: Graph) -> Tensor:
        if self.pooling is not None:
            members = x.new_zeros(len(x), dtype=torch.long) if graph.batch is None else graph.batch
            x = x.new_zeros(graph.num_graphs, x.shape[1]).scatter_reduce(
                0, members[:, None].expand_as(x), x, _REDUCTIONS[self.pooling], include_self=False
            )
        return self.layers(x)
