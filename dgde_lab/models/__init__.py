"""The models. Each is a `torch.nn.Module` that trains in a plain loop."""

from dgde_lab.models.antisymmetric import AntisymmetricField, AntisymmetricStep
from dgde_lab.models.cde import GraphCDE, PathModel
from dgde_lab.models.cde_baselines import STGNCDE, GraphODE, NeuralCDE, persistence
from dgde_lab.models.ctan import CTAN
from dgde_lab.models.dcrnn import DCRNN
from dgde_lab.models.equivariant import EQUIVARIANT_MAPS, MAP_GROUPS, EquivariantFusion
from dgde_lab.models.field_network import AlongPath, FieldNetwork
from dgde_lab.models.fields import FIELDS, Field, Flow
from dgde_lab.models.frond import FROND
from dgde_lab.models.gncde import GNCDE
from dgde_lab.models.hamiltonian import PortHamiltonian
from dgde_lab.models.link_predictor import LinkPredictor
from dgde_lab.models.pengcde import PENGCDE
from dgde_lab.models.phdgn import PHDGN
from dgde_lab.models.ports import DAMPINGS, FORCES
from dgde_lab.models.static_baselines import ADGN, GAT, GCN, GIN, MLP, SAGE
from dgde_lab.models.stream import StreamModel
from dgde_lab.models.stream_baselines import TGN, RecurrentMemory

__all__ = [
    "ADGN",
    "CTAN",
    "DAMPINGS",
    "DCRNN",
    "EQUIVARIANT_MAPS",
    "FIELDS",
    "FORCES",
    "FROND",
    "GAT",
    "GCN",
    "GIN",
    "GNCDE",
    "MAP_GROUPS",
    "MLP",
    "PENGCDE",
    "PHDGN",
    "SAGE",
    "STGNCDE",
    "TGN",
    "AlongPath",
    "AntisymmetricField",
    "AntisymmetricStep",
    "EquivariantFusion",
    "Field",
    "FieldNetwork",
    "Flow",
    "GraphCDE",
    "GraphODE",
    "LinkPredictor",
    "NeuralCDE",
    "PathModel",
    "PortHamiltonian",
    "RecurrentMemory",
    "StreamModel",
    "persistence",
]
