"""Graph networks built from differential equations: a vector field, a solver, and probes."""

import importlib
from types import ModuleType

from dgde_lab import dynamics, graphs, models, probes, solvers, tasks
from dgde_lab.dynamics import simulate
from dgde_lab.graphs import Events, Graph, Snapshots, read_events
from dgde_lab.solvers import GraphPath, fdeint, mittag_leffler
from dgde_lab.training import DivergenceError, FitResult, fit

__version__ = "0.1.0"
__all__ = [
    "DivergenceError",
    "Events",
    "FitResult",
    "Graph",
    "GraphPath",
    "Snapshots",
    "dynamics",
    "fdeint",
    "fit",
    "graphs",
    "mittag_leffler",
    "models",
    "probes",
    "read_events",
    "simulate",
    "solvers",
    "tasks",
]


def __getattr__(name: str) -> ModuleType:
    # Loaded on first use, so that the mathematics needs no plotting or widget library.
    if name in ("experiments", "labs", "plots"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
