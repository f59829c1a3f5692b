"""Graph paths, the solvers that follow them, and the Mittag-Leffler function."""

from dgde_lab.solvers.controlled import Drive, Solver
from dgde_lab.solvers.diffusion import ExactDiffusion
from dgde_lab.solvers.mittag_leffler import mittag_leffler
from dgde_lab.solvers.path import GraphPath
from dgde_lab.solvers.splines import INTERPOLATIONS

__all__ = ["INTERPOLATIONS", "Drive", "ExactDiffusion", "GraphPath", "Solver", "mittag_leffler"]
