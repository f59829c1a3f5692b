"""Sparse products that are cheap to repeat.

torch's own CSR backward pass transposes the matrix on every call. Here the structure and its
transpose are built once, and any number of weight vectors share them.
"""

import warnings
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta state")


def csr(row_starts: Tensor, columns: Tensor, values: Tensor, width: int) -> Tensor:
    size = (len(row_starts) - 1, width)
    return torch.sparse_csr_tensor(
        row_starts, columns, values, size, device=values.device, check_invariants=False
    )


def multiply(matrix: Tensor, z: Tensor, scale: float = 1) -> Tensor:
    """scale · matrix @ z, outside autograd. A given buffer spares torch.mm's zero fill and copy."""
    out = z.new_empty(matrix.shape[0], z.shape[1])
    return torch.addmm(out, matrix, z.contiguous(), beta=0, alpha=scale, out=out)


def fresh_aliases(*tensors: Tensor) -> list[Tensor]:
    """For a backward pass that redoes its forward pass under autograd.

    Without them, the derivative in one input would also run through another's history.
    """
    return [t.view_as(t) if t.requires_grad else t.detach().requires_grad_() for t in tensors]


def row_starts(sorted_rows: Tensor, height: int) -> Tensor:
    rows = torch.arange(height + 1, device=sorted_rows.device)
    return torch.searchsorted(sorted_rows, rows, out_int32=True)


class EdgePattern:
    """Distinct edges, sorted by source and then by target."""

    def __init__(self, source: Tensor, target: Tensor, num_nodes: int) -> None:
        self.source, self.target, self.num_nodes = source, target, num_nodes
        self._by_target = target.argsort(stable=True)
        self._outgoing = row_starts(source, num_nodes), target.int()
        self._incoming = (
            row_starts(target[self._by_target], num_nodes),
            source[self._by_target].int(),
        )

    @classmethod
    def from_edges(cls, edge_index: Tensor, num_nodes: int) -> tuple["EdgePattern", Tensor]:
        """The pattern of these edges, and the position in it of each."""
        keys, positions = torch.unique(
            edge_index[0] * num_nodes + edge_index[1], return_inverse=True
        )
        return cls(keys // num_nodes, keys % num_nodes, num_nodes), positions

    def __len__(self) -> int:
        return len(self.source)

    @property
    def nbytes(self) -> int:
        held = (self.source, self.target, self._by_target, *self._outgoing, *self._incoming)
        return sum(tensor.nbytes for tensor in held)

    def matrix(self, weights: Tensor) -> Tensor:
        return csr(*self._outgoing, weights, self.num_nodes)

    def transpose(self, weights: Tensor) -> Tensor:
        return csr(*self._incoming, self.by_target(weights), self.num_nodes)

    def by_target(self, weights: Tensor) -> Tensor:
        """The weights in the order in which the transpose stores them."""
        return weights.index_select(0, self._by_target)

    @cached_property
    def twice_both_ways(self) -> tuple[Tensor, Tensor]:
        """The row starts and columns of Aᵀ, A, Bᵀ and B, one above the other."""
        starts, columns = zip(*[self._incoming, self._outgoing] * 2, strict=True)
        shifted = [rows[1:] + k * len(self) for k, rows in enumerate(starts)]
        return torch.cat([starts[0][:1], *shifted]), torch.cat(columns)

    @cached_property
    def loops(self) -> Tensor:
        """The positions of the edges from a node to itself."""
        return (self.source == self.target).nonzero()[:, 0]


class Adjacency:
    """A sparse matrix A, where A[i, j] is the weight from i to j."""

    def __init__(self, pattern: EdgePattern, weights: Tensor) -> None:
        self.pattern, self.weights = pattern, weights

    def propagate(self, z: Tensor) -> Tensor:
        """AᵀZ: each node sums what its incoming edges carry. Differentiable in Z and in A."""
        return _Product.apply(z, self.weights, self, True)

    def propagate_back(self, z: Tensor) -> Tensor:
        """AZ: the same against the direction of the edges."""
        return _Product.apply(z, self.weights, self, False)

    def gathered(self, z: Tensor, along_edges: bool) -> Tensor:
        """AᵀZ or AZ in plain operations: slower, but vmap can follow them."""
        ends = self.pattern.source, self.pattern.target
        origin, end = ends if along_edges else ends[::-1]
        carried = self.weights[:, None] * z.index_select(0, origin)
        return torch.zeros_like(z).index_add(0, end, carried)

    def to_sparse(self) -> Tensor:
        """A as a torch COO tensor."""
        pattern = self.pattern
        return torch.sparse_coo_tensor(
            torch.stack([pattern.source, pattern.target]),
            self.weights,
            (pattern.num_nodes, pattern.num_nodes),
            device=self.weights.device,
            is_coalesced=True,
            check_invariants=False,
        )

    def to_dense(self) -> Tensor:
        return self.to_sparse().to_dense()

    def __reduce__(self) -> tuple[Any, ...]:
        return Adjacency, (self.pattern, self.weights)  # CSR tensors cannot be deep-copied

    @cached_property
    def _matrix(self) -> Tensor:
        return self.pattern.matrix(self.weights.detach())

    @cached_property
    def _transpose(self) -> Tensor:
        return self.pattern.transpose(self.weights.detach())

    @cached_property
    def beside_identity(self) -> tuple[Tensor, Tensor]:
        """A (2n, n) CSR matrix B and its transpose. BZ, read as n rows, is Z beside AᵀZ."""
        pattern, n = self.pattern, self.pattern.num_nodes
        nodes = torch.arange(n, device=self.weights.device)
        rows = torch.cat([2 * nodes, 2 * pattern.target + 1])
        columns = torch.cat([nodes, pattern.source])
        values = torch.cat([self.weights.new_ones(n), self.weights.detach()])

        def matrix(rows: Tensor, columns: Tensor, height: int, width: int) -> Tensor:
            order = (rows * width + columns).argsort()
            return csr(row_starts(rows[order], height), columns[order].int(), values[order], width)

        return matrix(rows, columns, 2 * n, n), matrix(columns, rows, n, 2 * n)

    def multiply(self, z: Tensor, transposed: bool) -> Tensor:
        """AᵀZ or AZ, outside autograd."""
        return multiply(self._transpose if transposed else self._matrix, z)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, z: Tensor, weights: Tensor, a: Adjacency, transposed: bool) -> Tensor:
        ctx.a, ctx.transposed = a, transposed
        if weights.requires_grad:
            ctx.save_for_backward(z)
        return a.multiply(z, transposed)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, Tensor | None, None, None]:
        a, transposed = ctx.a, ctx.transposed
        grad_z = grad_weights = None
        if torch.is_grad_enabled():  # a higher derivative will be taken
            grad_z = a.gathered(grad, not transposed)
        elif ctx.needs_input_grad[0]:
            grad_z = a.multiply(grad, not transposed)
        if ctx.needs_input_grad[1]:
            (z,) = ctx.saved_tensors
            at_source, at_target = (z, grad) if transposed else (grad, z)
            grad_weights = (at_source[a.pattern.source] * at_target[a.pattern.target]).sum(1)
        return grad_z, grad_weights, None, None
