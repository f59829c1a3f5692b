"""The distinct graphs of a sequence, stored so that any mix of them is one sparse product."""

import hashlib
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dgde_lab.graphs import Adjacency, Graph, Snapshots
from dgde_lab.graphs.operators import operator_edges
from dgde_lab.graphs.sparse import EdgePattern, csr, row_starts
from dgde_lab.solvers.splines import fill_missing


class GraphBasis:
    """An operator of each of the graphs A₀, A₁, …, on the union of their edges."""

    def __init__(
        self, graphs: Sequence[Graph], operator: str, dtype: torch.dtype, device: torch.device
    ) -> None:
        n, self.num_graphs = graphs[0].num_nodes, len(graphs)
        edges = [
            operator_edges(operator, g.edge_index.to(device), g.weights.to(device, dtype), n)
            for g in graphs
        ]
        self.pattern, positions = EdgePattern.from_edges(torch.cat([e for e, _ in edges], 1), n)
        weights = torch.cat([w for _, w in edges])
        owners = torch.cat([torch.full_like(e[0], k) for k, (e, _) in enumerate(edges)])
        # A sparse table with a row for each edge and a column for each graph.
        cells, cell_of = torch.unique(positions * len(graphs) + owners, return_inverse=True)
        self._table = (
            row_starts(cells // len(graphs), len(self.pattern)),
            (cells % len(graphs)).int(),
            weights.new_zeros(len(cells)).index_add(0, cell_of, weights),
        )

    @property
    def nbytes(self) -> int:
        return self.pattern.nbytes + sum(tensor.nbytes for tensor in self._table)

    def tensor(self, values: np.ndarray) -> Tensor:
        """`values` in this basis's dtype and on its device."""
        return torch.from_numpy(values).to(self._table[2])

    def entry(self, source: int, target: int) -> Tensor:
        """Aₖ[source, target] for each k."""
        is_edge = (self.pattern.source == source) & (self.pattern.target == target)
        starts, owners, weights = self._table
        chosen = is_edge.repeat_interleave(starts.diff())
        return weights.new_zeros(self.num_graphs).index_add(0, owners[chosen], weights[chosen])

    def mix(self, shares: np.ndarray) -> Adjacency:
        """Σₖ shares[k] Aₖ."""
        # A cubic spline's far tails would be subnormal in float32, and those multiply slowly.
        shares = np.where(np.abs(shares) < 1e-25, 0, shares)
        return Adjacency(self.pattern, csr(*self._table, len(shares)) @ self.tensor(shares))


def distinct_graphs(graphs: Sequence[Graph]) -> tuple[list[Graph], np.ndarray]:
    """The graphs with different edges or weights, and the place among them of each one given."""
    place_by_content: dict[bytes, int] = {}
    place: dict[Graph, int] = {}
    distinct: list[Graph] = []
    for graph in graphs:
        if graph not in place:
            edges, weights = graph.edge_index, graph.weights.detach()
            content = edges.numpy(force=True).tobytes() + weights.numpy(force=True).tobytes()
            digest = hashlib.sha256(content).digest()
            place[graph] = place_by_content.setdefault(digest, len(distinct))
            if place[graph] == len(distinct):
                distinct.append(Graph(edges, graph.num_nodes, weights))
    return distinct, np.array([place[graph] for graph in graphs])


def with_missing_filled(snapshots: Snapshots, interpolation: str) -> list[Graph]:
    """The snapshots' graphs, each NaN weight replaced by what the scheme draws there."""
    graphs, n = snapshots.graphs, snapshots.num_nodes
    if not any(graph.weights.isnan().any() for graph in set(graphs)):
        return graphs
    keys = [(g.edge_index[0] * n + g.edge_index[1]).numpy(force=True) for g in graphs]
    weights = [graph.weights.numpy(force=True) for graph in graphs]
    unobserved = np.unique(np.concatenate(keys)[np.isnan(np.concatenate(weights))])
    history = np.zeros((len(graphs), len(unobserved)))
    for row, key, weight in zip(history, keys, weights, strict=True):
        affected = np.isin(key, unobserved)
        np.add.at(row, np.searchsorted(unobserved, key[affected]), weight[affected])
    filled = fill_missing(snapshots.times.numpy(force=True), history, interpolation)

    complete = []
    for k, graph in enumerate(graphs):
        missing = np.isnan(history[k])
        kept = ~np.isin(keys[k], unobserved[missing])
        key = np.r_[keys[k][kept], unobserved[missing]]
        weight = np.r_[weights[k][kept], filled[k, missing]]
        order = np.argsort(key, kind="stable")
        edge_index = torch.from_numpy(np.stack(np.divmod(key[order], n))).to(graph.edge_index)
        complete.append(Graph(edge_index, n, torch.from_numpy(weight[order]).to(graph.weights)))
    return complete
