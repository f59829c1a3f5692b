"""What a graph path tells a vector field."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from dgde_lab.graphs import Adjacency
from dgde_lab.solvers.basis import GraphBasis
from dgde_lab.solvers.splines import Spline


@dataclass(frozen=True)
class Drive:
    """The path at one instant. Each part is built when first used."""

    basis: GraphBasis
    path_shares: Spline
    path_features: Spline | None
    s: float
    rate: Callable[[Spline], np.ndarray]
    dt: float  # dt/ds: 1, or 0 while a rectilinear path stops the clock to change the graph

    @cached_property
    def graph(self) -> Adjacency:
        """A."""
        return self.basis.mix(self.path_shares.evaluate(self.s))

    @cached_property
    def graph_change(self) -> Adjacency:
        """dA/ds."""
        return self.basis.mix(self.rate(self.path_shares))

    @cached_property
    def graph_sum(self) -> Adjacency:
        """A·dt/ds + dA/ds, for the price of one sparse product."""
        shares = self.path_shares
        return self.basis.mix(shares.evaluate(self.s) * self.dt + self.rate(shares))

    @cached_property
    def feature_change(self) -> Tensor:
        """dX/ds, of shape (n, channels)."""
        if self.path_features is None:
            raise ValueError(
                "This model is controlled by node features, and the path has none. "
                "Build it with GraphPath(snapshots, interpolation, features=True)."
            )
        return self.basis.tensor(self.rate(self.path_features))
