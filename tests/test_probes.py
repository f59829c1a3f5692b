"""The probes, and the small models that the first lessons measure with them."""

import networkx as nx
import pytest
import torch
import torch_geometric.nn
from helpers import assert_close, graph_of, random_weights
from torch_geometric.nn import AntiSymmetricConv
from torchdiffeq import odeint

import dgde_lab as dg
from dgde_lab.probes import amplification, dirichlet_energy, saved_bytes, sensitivity
from dgde_lab.solvers import ExactDiffusion

KARATE = dg.Graph.from_networkx(nx.karate_club_graph()).to(dtype=torch.float64)


def test_dirichlet_energy_is_the_laplacians_quadratic_form():
    x = torch.randn(3, 34, 2).double()
    laplacian = KARATE.operator("laplacian").to_dense()
    smoothing = torch.eye(34) - KARATE.operator("gcn").to_dense()
    for normalized, matrix in ((False, laplacian), (True, smoothing)):
        expected = torch.einsum("sic,ij,sjc->s", x, matrix, x)
        assert_close(dirichlet_energy(x, KARATE, normalized), expected)


def test_sensitivity_is_the_size_of_the_jacobians_blocks():
    model, x = dg.models.GCN(2, 8, 3).double(), torch.randn(34, 2).double()
    jacobian = torch.autograd.functional.jacobian(lambda x: model(x, KARATE), x)
    assert_close(sensitivity(lambda x: model(x, KARATE), x, 5), jacobian[5].norm(dim=(0, 2)))


@pytest.mark.parametrize("method", ["euler", "midpoint", "rk4"])
def test_amplification_is_one_step_of_torchdiffeq(method):
    rates, t = (
        torch.tensor([-3, 2j, -1 + 4j], dtype=torch.complex128),
        torch.tensor([0, 0.5]).double(),
    )
    stepped = odeint(lambda _, x: rates * x, torch.ones_like(rates), t, method=method)[1]
    assert_close(amplification(rates, 0.5, method), stepped.abs())


def test_saved_bytes_counts_each_tensor_once():
    x = torch.ones(100, requires_grad=True)
    assert saved_bytes(lambda: x * x) == 400
    assert saved_bytes(lambda: (x * x).exp()) == 800


@pytest.mark.parametrize("operator", ["laplacian", "normalized_laplacian", "random_walk"])
def test_exact_diffusion_is_the_matrix_exponential(operator):
    matrix = KARATE.operator(operator).to_dense().T
    matrix = (torch.eye(34) - matrix) / 2 if operator == "random_walk" else matrix
    x0, diffusion = torch.randn(34, 2).double(), ExactDiffusion(KARATE, operator)
    expected = torch.stack([torch.matrix_exp(-matrix * t) @ x0 for t in (0, 0.3, 900)])
    assert_close(diffusion(x0, [0, 0.3, 900]), expected, 1e-9)
    assert_close(diffusion.equilibrium(x0), expected[-1], 1e-9)


@pytest.mark.parametrize("beta", [0.4, 0.8, 1.5])
def test_fractional_diffusion_meets_its_tail(beta):
    x0, diffusion, t = torch.randn(34, 1).double(), ExactDiffusion(KARATE), [1e4 ** (1 / beta)]
    tail = diffusion.tail(x0, t, beta)
    assert (diffusion(x0, t, beta) - diffusion.equilibrium(x0) - tail).norm() < 0.01 * tail.norm()


def test_exact_diffusion_refuses_what_it_cannot_do():
    with pytest.raises(ValueError, match="undirected"):
        ExactDiffusion(graph_of(random_weights()[1][0]))
    with pytest.raises(ValueError, match="limited to 5,000 nodes"):
        ExactDiffusion(dg.Graph([], 10**6))


def test_the_antisymmetric_step_is_pygs():
    theirs = AntiSymmetricConv(4, num_iters=3, epsilon=0.3, gamma=0.2)
    torch.nn.init.normal_(theirs.bias)
    ours = dg.models.AntisymmetricStep(4, step_size=0.3, gamma=0.2)
    ours.load_state_dict({"weight": theirs.W, "bias": theirs.bias})
    h = x = torch.randn(34, 4)
    for _ in range(3):
        h = ours(h, theirs.phi(h, KARATE.edge_index))
    assert_close(h, theirs(x, KARATE.edge_index), 1e-6)


@pytest.mark.parametrize("name", ["GCN", "GAT"])
def test_the_baselines_are_pygs_and_follow_their_input(name):
    graph, x = KARATE.replace(edge_weight=None), torch.randn(34, 2).double()
    ours = getattr(dg.models, name)(2, 4, 3, num_layers=3).double()
    theirs = getattr(torch_geometric.nn, name)(2, 4, 3, out_channels=3).double()
    theirs.convs.load_state_dict(ours.layers.state_dict())
    with torch.device("meta"):
        states, output = ours.trajectory(x, graph), ours(x, graph)
    assert states.shape == (2, 34, 4)
    assert_close(output, theirs(x, graph.edge_index))
