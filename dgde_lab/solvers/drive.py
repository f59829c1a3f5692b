"""What a graph path tells a vector field."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from dgde_lab.graphs import Adjacency, Graph
from dgde_lab.graphs.sparse import multiply
from dgde_lab.solvers.basis import GraphBasis
from dgde_lab.solvers.path import GraphPath
from dgde_lab.solvers.splines import Spline


@dataclass(frozen=True)
class Drive:
    """The path at one instant. Each part is built when first used."""

    path: GraphPath
    basis: GraphBasis
    s: float
    rate: Callable[[Spline], np.ndarray]
    dt: float  # dt/ds: 1, or 0 while a rectilinear path stops the clock to change the graph

    @cached_property
    def graph(self) -> Adjacency:
        """A."""
        return self.basis.mix(self._shares[0])

    @cached_property
    def graph_change(self) -> Adjacency:
        """dA/ds."""
        return self.basis.mix(self._shares[1])

    @cached_property
    def graph_sum(self) -> Adjacency:
        """A·dt/ds + dA/ds, for the price of one sparse product."""
        return self.basis.mix(self._shares[0] * self.dt + self._shares[1])

    @cached_property
    def feature_change(self) -> Tensor:
        """dX/ds, of shape (n, channels)."""
        return self.basis.tensor(self.rate(self.path.feature_spline()))

    @cached_property
    def edge_channels(self) -> list["Drive"]:
        """For each edge feature, the drive whose A holds it, averaged over a node's senders."""
        like = self.basis.tensor(np.empty(0))
        return [replace(self, path=p, basis=p.basis("mean", like)) for p in self.path.edge_paths]

    @cached_property
    def as_graph(self) -> Graph:
        """A as a `Graph`, with the weights as given and not normalised."""
        matrix = self.path.basis("weights", self.basis.tensor(np.empty(0))).mix(self._shares[0])
        edges, present = (
            torch.stack([matrix.pattern.source, matrix.pattern.target]),
            matrix.weights != 0,
        )
        return Graph(edges[:, present], matrix.pattern.num_nodes, matrix.weights[present])

    def both_ways(self) -> Tensor:
        """Aᵀ, A, (dA/ds)ᵀ and dA/ds, one above the other in a CSR matrix."""
        return self.basis.both_ways(*self._shares)

    @cached_property
    def summaries(self) -> Tensor:
        """(n, 10): of A and then of dA/ds, the diagonal, row sums, column sums, sum/n, trace/n."""
        pattern, matrices = self.basis.pattern, self.both_ways()
        weights = torch.stack([self.basis.mix(shares).weights for shares in self._shares])
        n = pattern.num_nodes
        columns, rows = multiply(matrices, weights.new_ones(n, 1)).view(2, 2, n).permute(1, 2, 0)
        nodes, loops = pattern.source[pattern.loops], weights[:, pattern.loops].T
        diagonal = weights.new_zeros(n, 2).index_copy(0, nodes, loops)
        means = self.basis.graph_mean(torch.cat([rows, diagonal], 1))
        return torch.stack([diagonal, rows, columns, *means.chunk(2, 1)], 2).flatten(1)

    @cached_property
    def _shares(self) -> tuple[np.ndarray, np.ndarray]:
        return self.path.shares.evaluate(self.s), self.rate(self.path.shares)
