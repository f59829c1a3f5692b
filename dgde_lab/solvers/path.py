"""Snapshots joined into a continuous path of sparse matrices."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dgde_lab._checks import as_times, check_choice, check_increasing
from dgde_lab.graphs import Adjacency, Snapshots
from dgde_lab.solvers.basis import GraphBasis, distinct_graphs, graph_sizes, with_missing_filled
from dgde_lab.solvers.splines import INTERPOLATIONS, Spline, fill_missing

MAX_SHARES = 10_000_000  # snapshots times distinct snapshots: 320 MB of cubic coefficients


class GraphPath:
    """A(s) = Σₖ wₖ(s) Aₖ, a continuous path through snapshots that never leaves sparse form.

    Each scheme is linear in the data, so w is the same scheme applied to one-hot vectors, and
    equal snapshots share one share wₖ. The parameter s is the time, except under "rectilinear",
    where snapshot k lies at s = 2k: the clock advances on [2k, 2k + 1] and the graph on
    [2k + 1, 2k + 2]. Beyond its ends the path is constant. It is data: no gradient reaches the
    snapshots through it.

    A NaN weight or feature is bridged from its own neighbours in time. After its last observation
    it holds; before its first it takes that value, or 0 under "rectilinear", which never looks
    ahead. One that is never observed is 0.

    Args:
        interpolation: "linear", "rectilinear", "hermite" or "natural_cubic".
        features: also interpolate the snapshots' `x`, as a second control.
        edge_features: the same for their `edge_attr`: `edge_paths` has a path for each channel.

    Raises:
        ValueError: for a single snapshot, an unknown scheme, or a size past `MAX_SHARES`.
    """

    def __init__(
        self,
        snapshots: Snapshots,
        interpolation: str = "natural_cubic",
        features: bool = False,
        edge_features: bool = False,
    ) -> None:
        check_choice("interpolation", interpolation, INTERPOLATIONS)
        if not isinstance(snapshots, Snapshots):
            raise TypeError(
                f"GraphPath takes Snapshots, not {type(snapshots).__name__}. "
                "Build them with Snapshots(times, graphs) or events.to_snapshots(window)."
            )
        if len(snapshots) < 2:
            raise ValueError(
                "A path needs at least two snapshots, and there is only one. For a graph that "
                "never changes, repeat it: Snapshots([t0, t1], [graph, graph])."
            )
        self.snapshots, self.interpolation = snapshots, interpolation
        self.times, self.num_nodes = snapshots.times, snapshots.num_nodes
        self._graphs, places = distinct_graphs(with_missing_filled(snapshots, interpolation))
        if len(snapshots) * len(self._graphs) > MAX_SHARES:
            raise ValueError(
                f"{len(snapshots):,} snapshots, {len(self._graphs):,} of them distinct, are too "
                f"many for one path: the limit of their product is {MAX_SHARES:,}. "
                "Use a wider window, or a path for each stretch, snapshots[start:stop]."
            )
        times = self.times.numpy(force=True)
        # Splines count from the first snapshot, so that Unix times lose no precision.
        self.elapsed = times - times[0]
        self._origin = 0.0 if interpolation == "rectilinear" else times[0]
        one_hot = (places[:, None] == np.arange(len(self._graphs))).astype(float)
        self.shares = Spline(self.elapsed, one_hot, interpolation)
        self.changes = np.r_[False, places[1:] != places[:-1]]  # does snapshot k bring news?
        self.features: Spline | None = None
        self.feature_channels = 0
        if features:
            x = snapshots.x.numpy(force=True).astype(float)
            if np.isinf(x).any():
                raise ValueError("The snapshots' x holds an infinite value; use NaN if unknown.")
            filled = fill_missing(times, x.reshape(len(x), -1), interpolation)
            self.features = Spline(self.elapsed, filled.reshape(x.shape), interpolation)
            self.feature_channels = x.shape[2]
            self.changes[1:] |= (filled[1:] != filled[:-1]).any(1)
        channels = _edge_channels(snapshots) if edge_features else []
        self.edge_paths = [GraphPath(channel, interpolation) for channel in channels]
        for path in self.edge_paths:
            self.changes |= path.changes
        self._places = places
        self._bases: dict[Any, GraphBasis] = {}
        self._observed: dict[Any, list[Adjacency]] = {}
        self.drives: dict[Any, Any] = {}  # what the last solver built, for the next training step

    @property
    def interval(self) -> tuple[float, float]:
        """The first and the last value of s."""
        return float(self._origin), float(self._origin + self.shares.knots[-1])

    def evaluate(self, s: float | Tensor) -> Tensor:
        """A(s), a sparse (n, n) tensor of the weights as given."""
        return self.basis().mix(self.shares.evaluate(self._local(s))).to_sparse()

    def derivative(self, s: float | Tensor) -> Tensor:
        """dA/ds, a sparse (n, n) tensor. At a knot it is the derivative from the left."""
        return self.basis().mix(self.shares.derivative(self._local(s))).to_sparse()

    def edge_weights(self, source: int, target: int, s: Any, derivative: bool = False) -> Tensor:
        """A[source, target], or its derivative, at each of the values `s`."""
        if not (0 <= source < self.num_nodes and 0 <= target < self.num_nodes):
            raise ValueError(f"source and target must lie between 0 and {self.num_nodes - 1}.")
        shares = self.shares.derivative if derivative else self.shares.evaluate
        local = np.asarray(s, dtype=float) - self._origin
        basis = self.basis()
        return basis.tensor(shares(local)) @ basis.entry(source, target)

    def feature_spline(self) -> Spline:
        if self.features is None:
            raise ValueError("This path has no node features. Build it with features=True.")
        return self.features

    def evaluate_features(self, s: float | Tensor) -> Tensor:
        """X(s), of shape (n, channels)."""
        return self._like_features(self.feature_spline().evaluate(self._local(s)))

    def feature_derivative(self, s: float | Tensor) -> Tensor:
        """dX/ds, of shape (n, channels)."""
        return self._like_features(self.feature_spline().derivative(self._local(s)))

    def parameter_at(self, t: float | Tensor) -> float:
        """The s at which the clock reads t and all that was observed up to t has arrived."""
        if self.interpolation != "rectilinear":
            return float(t)
        position = np.interp(float(t), self.times.numpy(force=True), np.arange(len(self.elapsed)))
        return float(position + np.floor(position))

    def elapsed_at(self, t: Any) -> np.ndarray:
        """The increasing clock times `t`, counted from the first snapshot."""
        times = as_times("t", t).detach().cpu()
        if not len(times):
            raise ValueError("t is empty. Give at least one time at which to return the state.")
        check_increasing("t", times)
        start = float(self.times[0])
        elapsed = times.numpy() - start
        if isinstance(t, Tensor) and t.dtype == torch.float32:
            # Times that name snapshots, rounded to float32, should still meet them.
            knots = self.times.numpy(force=True).astype(np.float32)
            nearest = np.clip(np.searchsorted(knots, times.numpy(), side="right") - 1, 0, None)
            elapsed = np.where(knots[nearest] == times.numpy(), self.elapsed[nearest], elapsed)
        if elapsed[0] < 0:
            raise ValueError(
                f"t starts at {float(times[0])}, before the first snapshot at {start}. "
                "The state is known from that snapshot on; ask for later times."
            )
        return elapsed

    def renumbered(self, order: Any) -> "GraphPath":
        """The same path, in which node k is the former node order[k]."""
        controls = self.features is not None, bool(self.edge_paths)
        return GraphPath(self.snapshots.renumbered(order), self.interpolation, *controls)

    def observed(self, operator: str, like: Tensor) -> list[Adjacency]:
        """Each snapshot's own operator, for models that step from one to the next."""
        key = (operator, like.dtype, like.device)
        if key not in self._observed:
            self._observed[key] = [g.to(like.device).operator(*key[:2]) for g in self._graphs]
        return [self._observed[key][place] for place in self._places]

    @cached_property
    def sizes(self) -> list[int]:
        """The number of nodes in each graph of a batch; for a single graph, [n]."""
        return graph_sizes(self._graphs[0].batch, self.num_nodes)

    @cached_property
    def held(self) -> "GraphPath":
        """The same graphs, each held until the next: the rectilinear path without features."""
        return GraphPath(self.snapshots, "rectilinear")

    @property
    def nbytes(self) -> int:
        """The memory of its splines, its distinct graphs and every operator built so far."""
        self.basis()
        parts = [self.shares, self.features, *self._bases.values(), *self.edge_paths]
        graphs = sum(graph.edge_index.nbytes + graph.weights.nbytes for graph in self._graphs)
        return graphs + sum(part.nbytes for part in parts if part is not None)

    def basis(self, operator: str = "weights", like: Tensor | None = None) -> GraphBasis:
        """The distinct snapshots, each normalised by `operator`, in the dtype and device of `like`.

        Normalising comes before interpolating because a cubic overshoots: interpolated weights
        can be negative, and interpolated degrees zero.
        """
        like = self._graphs[0].weights if like is None else like
        key = (operator, like.dtype, like.device)
        if key not in self._bases:
            self._bases[key] = GraphBasis(self._graphs, *key)
        return self._bases[key]

    def _local(self, s: float | Tensor) -> float:
        if np.isnan(float(s)):
            raise ValueError("s is NaN; the path can be evaluated at a number only.")
        return float(s) - self._origin

    def _like_features(self, values: np.ndarray) -> Tensor:
        x = self.snapshots.graphs[0].x
        is_float = x is not None and x.is_floating_point()
        return torch.from_numpy(values).to(x) if is_float else self.basis().tensor(values)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"drives": {}}

    def __repr__(self) -> str:
        return (
            f"GraphPath({self.interpolation}, {len(self.times)} snapshots, "
            f"{len(self._graphs)} distinct, {self.num_nodes} nodes)"
        )


def _edge_channels(snapshots: Snapshots) -> list[Snapshots]:
    """For each column of `edge_attr`, the snapshots with it as their weights."""
    columns = {}
    for graph in set(snapshots.graphs):
        if graph.edge_attr is None:
            raise ValueError(
                f"Snapshot {snapshots.graphs.index(graph)} has no edge features. "
                "Give each Graph an edge_attr, or build it with Graph.from_relations."
            )
        columns[graph] = [graph.replace(edge_weight=column) for column in graph.edge_attr.T]
    if len(set(map(len, columns.values()))) > 1:
        raise ValueError("The snapshots' edge_attr differ in width. Give all the same channels.")
    by_channel = zip(*(columns[graph] for graph in snapshots.graphs), strict=True)
    return [Snapshots(snapshots.times, graphs) for graphs in by_channel]
