"""The models. Each is a `torch.nn.Module` that trains in a plain loop."""

from dgde_lab.models.antisymmetric import AntisymmetricStep
from dgde_lab.models.cde import GraphCDE
from dgde_lab.models.cde_baselines import STGNCDE, GraphODE, NeuralCDE, persistence
from dgde_lab.models.fields import FIELDS, Field, Flow
from dgde_lab.models.frond import FROND
from dgde_lab.models.gncde import GNCDE
from dgde_lab.models.static_baselines import GAT, GCN, MLP

__all__ = [
    "FIELDS",
    "FROND",
    "GAT",
    "GCN",
    "GNCDE",
    "MLP",
    "STGNCDE",
    "AntisymmetricStep",
    "Field",
    "Flow",
    "GraphCDE",
    "GraphODE",
    "NeuralCDE",
    "persistence",
]
