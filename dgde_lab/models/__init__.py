"""The models. Each is a `torch.nn.Module` that trains in a plain loop."""

from dgde_lab.models.antisymmetric import AntisymmetricStep
from dgde_lab.models.cde import GraphCDE
from dgde_lab.models.cde_baselines import STGNCDE, GraphODE, NeuralCDE, persistence
from dgde_lab.models.gncde import GNCDE
from dgde_lab.models.static_baselines import GCN, MLP

__all__ = [
    "GCN",
    "GNCDE",
    "MLP",
    "STGNCDE",
    "AntisymmetricStep",
    "GraphCDE",
    "GraphODE",
    "NeuralCDE",
    "persistence",
]
