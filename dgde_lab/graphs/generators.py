"""The five graph families of the GN-CDE benchmark, which descends from NDCN's."""

import math
from collections.abc import Callable

import networkx as nx
import torch

from dgde_lab._checks import check_choice, check_count
from dgde_lab.graphs.graph import Graph


def grid_side(num_nodes: int) -> int:
    """The width of the smallest square that holds the nodes, numbered row by row."""
    return math.isqrt(num_nodes - 1) + 1


def _grid(n: int, seed: int) -> nx.Graph:
    line = nx.path_graph(grid_side(n))
    square = nx.convert_node_labels_to_integers(nx.strong_product(line, line), ordering="sorted")
    square.remove_nodes_from(range(n, len(square)))
    return square


def _community(n: int, seed: int) -> nx.Graph:
    sizes = [n // 3, n // 3, n // 4]
    return nx.random_partition_graph([*sizes, n - sum(sizes)], 0.25, 0.01, seed=seed)


FAMILIES: dict[str, Callable[[int, int], nx.Graph]] = {
    "grid": _grid,
    "random": lambda n, seed: nx.fast_gnp_random_graph(n, 0.1, seed=seed),
    "power_law": lambda n, seed: nx.barabasi_albert_graph(n, min(5, n - 1), seed=seed),
    "small_world": lambda n, seed: nx.newman_watts_strogatz_graph(n, min(5, n), 0.5, seed=seed),
    "community": _community,
}


def line(num_nodes: int) -> Graph:
    """Nodes 0 to n − 1 in a row, each joined both ways to the next."""
    check_count("num_nodes", num_nodes)
    return Graph.from_networkx(nx.path_graph(num_nodes))


def generate(family: str, num_nodes: int = 400, seed: int = 0) -> Graph:
    """An undirected, unweighted graph of one of `FAMILIES`.

    grid: a square with 8 neighbours, its last rows short if n is no square. random:
    Erdős–Rényi, p = 0.1. power_law: Barabási–Albert, m = 5. small_world: Newman–Watts, k = 5,
    p = 0.5. community: a third, a third, a quarter and the rest; p = 0.25 within, 0.01 between.
    """
    check_choice("graph family", family, FAMILIES)
    check_count("num_nodes", num_nodes, minimum=4)
    pairs = torch.tensor(list(FAMILIES[family](num_nodes, seed).edges), device="cpu").long()
    pairs = pairs.reshape(-1, 2).T
    return Graph(torch.cat([pairs, pairs.flip(0)], 1), num_nodes)
