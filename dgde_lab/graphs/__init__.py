"""Graphs, snapshots and events; sparse products; generators; reading files."""

from dgde_lab.graphs.generators import FAMILIES, c60, crossed_ring, generate, line, ring
from dgde_lab.graphs.graph import Graph, disjoint_union
from dgde_lab.graphs.nodes import NodeTable, read_nodes
from dgde_lab.graphs.operators import OPERATORS
from dgde_lab.graphs.reading import read_events
from dgde_lab.graphs.sparse import Adjacency
from dgde_lab.graphs.temporal import Events, Snapshots

__all__ = [
    "FAMILIES",
    "OPERATORS",
    "Adjacency",
    "Events",
    "Graph",
    "NodeTable",
    "Snapshots",
    "c60",
    "crossed_ring",
    "disjoint_union",
    "generate",
    "line",
    "read_events",
    "read_nodes",
    "ring",
]
