"""One graph at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import networkx as nx
import torch
from torch import Tensor

from dgde_lab._checks import as_indices, as_tensor, check_count, check_in_range
from dgde_lab.graphs.operators import operator_edges
from dgde_lab.graphs.sparse import Adjacency, EdgePattern


@dataclass(eq=False, repr=False)
class Graph:
    """A weighted, directed graph. Treat it as immutable; `replace` makes a changed copy.

    Args:
        edge_index: (2, E), sources above targets. List an undirected edge both ways.
            Repeated edges add their weights.
        num_nodes: n. Nodes need not have edges.
        edge_weight: (E,), ones by default. NaN means "not observed".
        x: (n, channels) node features.
        y: labels or targets.
        names: what the user calls each node.
        batch: (n,), where several graphs lie side by side, the one that each node belongs to.
        edge_attr: (E, channels) edge features. `from_relations` stores edge types here.

    Raises:
        ValueError: for a wrong shape, an index out of range or an infinite weight.
    """

    edge_index: Tensor
    num_nodes: int
    edge_weight: Tensor | None = None
    x: Tensor | None = None
    y: Tensor | None = None
    names: Sequence[str] | None = None
    batch: Tensor | None = None
    edge_attr: Tensor | None = None
    _operators: dict[tuple[str, torch.dtype], Adjacency] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        check_count("num_nodes", self.num_nodes)
        self.num_nodes = int(self.num_nodes)
        self.edge_index = as_indices("edge_index", self.edge_index)
        if not self.edge_index.numel():
            self.edge_index = self.edge_index.reshape(2, 0)
        if self.edge_index.dim() != 2 or len(self.edge_index) != 2:
            raise ValueError(
                "edge_index must have shape (2, E), sources above targets, not "
                f"{tuple(self.edge_index.shape)}. Transpose a list of pairs."
            )
        check_in_range("edge_index", self.edge_index, self.num_nodes)
        if self.edge_weight is not None:
            self.edge_weight = as_weights("edge_weight", self.edge_weight, self.num_edges)
        if self.x is not None:
            self.x = as_tensor(self.x)
            if self.x.dim() != 2 or len(self.x) != self.num_nodes:
                raise ValueError(
                    f"x must have shape ({self.num_nodes}, channels), a row for each node, "
                    f"not {tuple(self.x.shape)}."
                )
        if self.edge_attr is not None:
            self.edge_attr = as_tensor(self.edge_attr)
            if self.edge_attr.dim() != 2 or len(self.edge_attr) != self.num_edges:
                raise ValueError(
                    f"edge_attr must have shape ({self.num_edges}, channels), a row for each "
                    f"edge, not {tuple(self.edge_attr.shape)}."
                )
        if self.y is not None:
            self.y = as_tensor(self.y)
        if self.names is not None and len(self.names) != self.num_nodes:
            raise ValueError(f"There are {len(self.names)} names for {self.num_nodes} nodes.")
        if self.batch is not None:
            self.batch = as_indices("batch", self.batch)
            if self.batch.shape != (self.num_nodes,) or self.batch.min() < 0:
                raise ValueError(
                    f"batch must give each of the {self.num_nodes} nodes a graph's number, from 0."
                )

    @cached_property
    def num_graphs(self) -> int:
        return 1 if self.batch is None else int(self.batch.max()) + 1

    @property
    def num_edges(self) -> int:
        """Directed edges: an undirected one counts twice."""
        return self.edge_index.shape[1]

    @property
    def weights(self) -> Tensor:
        """`edge_weight`, or ones in the dtype of `x`."""
        if self.edge_weight is not None:
            return self.edge_weight
        dtype = self.x.dtype if self.x is not None and self.x.is_floating_point() else None
        return torch.ones(self.num_edges, dtype=dtype, device=self.edge_index.device)

    @cached_property
    def is_undirected(self) -> bool:
        """Whether A is exactly symmetric, with no negative weight."""
        matrix = self.operator()
        ours, theirs = matrix.to_sparse(), matrix.to_sparse().t().coalesce()
        return (
            torch.equal(ours.indices(), theirs.indices())
            and torch.equal(ours.values(), theirs.values())
            and bool((matrix.weights >= 0).all())
        )

    def replace(self, **changes: Any) -> "Graph":
        return replace(self, **changes)

    def to(
        self, device: torch.device | str | None = None, dtype: torch.dtype | None = None
    ) -> "Graph":
        """This graph on `device`, with its floating-point tensors in `dtype`."""
        tensors = {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}
        moved = {name: move(value, device, dtype) for name, value in tensors.items()}
        return self if all(moved[k] is tensors[k] for k in moved) else self.replace(**moved)

    def renumbered(self, order: Any) -> "Graph":
        """The same graph, in which node k is the former node order[k]."""
        order, n = as_indices("order", order).to(self.edge_index.device), self.num_nodes
        if order.sort()[0].tolist() != list(range(n)):
            raise ValueError(f"order must list each of the nodes 0 to {n - 1} once.")
        by_node = {name: getattr(self, name) for name in ("x", "y", "batch")}
        return self.replace(
            edge_index=order.argsort()[self.edge_index],
            names=None if self.names is None else [self.names[k] for k in order.tolist()],
            **{k: v[order] for k, v in by_node.items() if v is not None and v.shape[:1] == (n,)},
        )

    def operator(self, name: str = "weights", dtype: torch.dtype | None = None) -> Adjacency:
        """One of `OPERATORS` as a sparse matrix, built once and kept."""
        weights = self.weights.to(dtype)
        key = (name, weights.dtype)
        if key in self._operators:
            return self._operators[key]
        if weights.isnan().any():
            raise ValueError(
                "This graph has NaN weights (not observed). Only a GraphPath can fill those in; "
                "here, drop the edges or give them a weight."
            )
        edge_index, weights = operator_edges(name, self.edge_index, weights, self.num_nodes)
        pattern, positions = EdgePattern.from_edges(edge_index, self.num_nodes)
        matrix = Adjacency(
            pattern, weights.new_zeros(len(pattern)).index_add(0, positions, weights)
        )
        if self.edge_weight is None or not self.edge_weight.requires_grad:
            self._operators[key] = matrix
        return matrix

    @classmethod
    def from_relations(cls, relations: Sequence["Graph"]) -> "Graph":
        """One graph from one for each type of edge. Column k of `edge_attr` has type k's weights.

        The node features, labels and names are those of the first.
        """
        if len({graph.num_nodes for graph in relations}) != 1:
            raise ValueError("Give one graph for each type of edge, all with the same num_nodes.")
        return relations[0].replace(
            edge_index=torch.cat([graph.edge_index for graph in relations], 1),
            edge_weight=torch.cat([graph.weights for graph in relations]),
            edge_attr=torch.block_diag(*[graph.weights[:, None] for graph in relations]),
        )

    @classmethod
    def from_networkx(cls, graph: nx.Graph, weight: str = "weight") -> "Graph":
        """Nodes keep their order and become `names`; an undirected edge is listed both ways."""
        index = {node: k for k, node in enumerate(graph)}
        edges = list(graph.edges(data=weight))
        if not graph.is_directed():
            edges += [(v, u, w) for u, v, w in edges if u != v]
        edge_index = [[index[edge[end]] for edge in edges] for end in (0, 1)]
        weights = [1.0 if w is None else float(w) for _, _, w in edges]
        is_weighted = any(w is not None for _, _, w in edges)
        return cls(
            as_tensor(edge_index),
            len(index),
            as_tensor(weights) if is_weighted else None,
            names=[str(node) for node in index],
        )

    def to_networkx(self) -> nx.DiGraph:
        """A DiGraph on the nodes 0 to n − 1, with edge attribute `weight` and node `name`."""
        graph = nx.DiGraph()
        graph.add_nodes_from(range(self.num_nodes))
        nx.set_node_attributes(graph, dict(enumerate(self.names or ())), "name")
        for (u, v), w in zip(self.edge_index.T.tolist(), self.weights.tolist(), strict=True):
            graph.add_edge(u, v, weight=w + graph.get_edge_data(u, v, {"weight": 0})["weight"])
        return graph

    @classmethod
    def from_pyg(cls, data: Any) -> "Graph":
        graph = cls(data.edge_index, data.num_nodes, data.edge_weight, data.x, data.y)
        attr = None if data.edge_attr is None else torch.column_stack([data.edge_attr])
        return graph.replace(batch=data.batch, edge_attr=attr)

    def to_pyg(self) -> Any:
        from torch_geometric.data import Data

        return Data(
            x=self.x,
            edge_index=self.edge_index,
            edge_weight=self.edge_weight,
            edge_attr=self.edge_attr,
            y=self.y,
            batch=self.batch,
            num_nodes=self.num_nodes,
        )

    def __repr__(self) -> str:
        features = "" if self.x is None else f", x={tuple(self.x.shape)}"
        return f"Graph(num_nodes={self.num_nodes}, num_edges={self.num_edges}{features})"


def disjoint_union(graphs: Sequence[Graph]) -> Graph:
    """Graphs side by side as one, so that a model runs on all of them in one call."""
    offset, edges = 0, []
    for graph in graphs:
        edges.append(graph.edge_index + offset)
        offset += graph.num_nodes
    features = [graph.x for graph in graphs if graph.x is not None]
    attributes = [graph.edge_attr for graph in graphs if graph.edge_attr is not None]
    return Graph(
        torch.cat(edges, 1),
        offset,
        torch.cat([graph.weights for graph in graphs]),
        torch.cat(features) if features else None,
        batch=torch.cat([edges[0].new_full((g.num_nodes,), k) for k, g in enumerate(graphs)]),
        edge_attr=torch.cat(attributes) if len(attributes) == len(graphs) else None,
    )


def as_weights(name: str, values: Any, count: int) -> Tensor:
    weights = as_tensor(values)
    if weights.shape != (count,):
        raise ValueError(
            f"{name} must have shape ({count},), one for each edge, not {tuple(weights.shape)}."
        )
    if weights.isinf().any():
        raise ValueError(
            f"{name}[{int(weights.isinf().nonzero()[0])}] is infinite. Weights must be finite; "
            "use NaN for one that was not observed."
        )
    return weights if weights.is_floating_point() else weights.to(torch.get_default_dtype())


def move(tensor: Any, device: torch.device | str | None, dtype: torch.dtype | None) -> Any:
    """Move a tensor or None; `dtype` applies to floating-point tensors alone."""
    if tensor is None:
        return None
    return tensor.to(device=device, dtype=dtype if tensor.is_floating_point() else None)
