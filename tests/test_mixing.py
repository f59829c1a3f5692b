"""Any field under any solver, and the probes that every family shares."""

import math

import numpy as np
import pytest
import torch
from helpers import assert_close, graph_of, path_of, random_weights
from saved_models import BUILDERS, GRAPH, X, scrambled

import dgde_lab as dg
from dgde_lab import probes
from dgde_lab.models import (
    FIELDS,
    AlongPath,
    AntisymmetricField,
    FieldNetwork,
    GraphCDE,
    PortHamiltonian,
)
from dgde_lab.solvers import Solver

TIMES, DENSE = random_weights()
METHODS = ["euler", "midpoint", "rk4", "dopri5", "predictor", "predictor_corrector"]


class Heat(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.rate = torch.nn.Parameter(torch.tensor(1.0))

    def forward(self, x, graph):
        return -self.rate * graph.operator("laplacian", x.dtype).propagate(x)


@pytest.mark.parametrize(
    ("method", "beta"), [*((m, 1) for m in METHODS), ("predictor_corrector", 0.7)]
)
def test_a_users_field_follows_its_exact_solution(method, beta):
    model = FieldNetwork(Heat(), 2, 2, 1, method, 200, 0.005, beta=beta).double()
    states = model.trajectory(X.double(), GRAPH)
    rates, modes = torch.linalg.eigh(GRAPH.operator("laplacian", torch.float64).to_dense())
    assert_close(states[-1], modes * dg.mittag_leffler(-rates, beta) @ modes.T @ states[0], 2e-3)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("field", [*FIELDS.values(), PortHamiltonian, AntisymmetricField])
def test_every_field_learns_under_every_solver_on_its_inputs_device(field, method):
    model = FieldNetwork(field(4), 2, 4, 1, method, 3)
    with torch.device("meta"):
        model(X, GRAPH).square().sum().backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in model.parameters())


def test_a_users_field_trains_and_gets_every_probe():
    graph = dg.tasks.labelled_graph(60)
    model = FieldNetwork(Heat(), 16, 4, 4, "euler", 4, 0.05)
    result = dg.fit(model, dg.tasks.NodeClassification(graph), epochs=30, progress=False)
    assert result.test > result.baselines["majority class"] and model.field.rate != 1
    states, steps = model.trajectory(graph.x, graph), model.steps(graph)
    assert_close(steps[0](states[0]), states[1], 1e-5)
    assert probes.spectrum(lambda z: model.field(z, graph), states[0]).real.max() < 1e-4
    assert probes.backward_sensitivity(steps, states[0], [4]).whole().item() == pytest.approx(
        1, abs=1e-4
    )
    assert (probes.examine(model, graph.x, graph).energy.diff() < 0).all()


def test_below_order_one_a_hamiltonian_field_loses_energy_and_above_it_gains():
    cage, field = dg.graphs.c60(), PortHamiltonian(4, "normalized")

    def gain(beta):
        model = FieldNetwork(field, 3, 4, 1, "predictor_corrector", 150, 0.2, beta=beta)
        energy = probes.energy(model.trajectory(cage.x, cage), lambda z: field.energy(z, cage))
        return energy[-1] / energy[0]

    assert gain(0.8) < 0.7 and abs(gain(1) - 1) < 0.02 and gain(1.1) > 1.5


@pytest.mark.parametrize("beta", [0.4, 1, 1.3])
def test_a_fractional_cde_integrates_the_change_with_the_power_law(beta):
    class Kick(torch.nn.Module):
        def forward(self, z, drive):
            return drive.graph_change.propagate(torch.ones_like(z))

    path, t = path_of([5, 6, 9], DENSE[[0, 1, 1]], "linear"), np.array([0.5, 1, 3.5])
    z = Solver("predictor", 0.25, beta=beta).solve(Kick(), torch.zeros(5, 1).double(), path, 5 + t)
    kernel = (t**beta - (t - 1).clip(0) ** beta) / math.gamma(beta + 1)
    assert_close(z[..., 0], np.outer(kernel, (DENSE[1] - DENSE[0]).sum(0)))


@pytest.mark.parametrize("build", [dg.models.GNCDE, dg.models.PENGCDE, dg.models.GraphODE])
def test_at_order_one_a_fractional_cde_is_eulers(build):
    fractional, plain = (build(5, 4, 1, method, 0.25).double() for method in ("predictor", "euler"))
    plain.load_state_dict(fractional.state_dict())
    inputs = DENSE[0], path_of(range(6), DENSE, "hermite"), [0.6, 3, 5]
    with torch.device("meta"):
        output = fractional(*inputs)
    assert_close(output, plain(*inputs))


def test_a_field_for_one_graph_follows_a_path():
    run = dg.simulate(
        "heat", num_nodes=9, num_snapshots=20, drop_probability=0.2, dtype=torch.float64
    )
    solver, path = Solver("rk4", 0.02), dg.GraphPath(run, "rectilinear")
    assert_close(solver.solve(AlongPath(Heat().double()), run.x[0], path, run.times), run.x, 1e-2)


@pytest.mark.parametrize("name", [name for name in BUILDERS if name not in ("gncde", "phdgn")])
def test_examine_agrees_with_autograd_on_every_model(name):
    model, graph = scrambled(name), dg.graphs.line(4)
    found = probes.examine(model, X, graph, node=1, steps=3)
    run, nudge = (
        probes.unrolled(model.double(), graph.to(dtype=torch.float64), 3),
        torch.zeros(4, 2),
    )
    nudge[1] = 0.5**0.5
    exact = probes.jacobian(lambda x: run(x)[-1], X.double()) @ nudge.flatten().double()
    assert_close(found.response[-1], exact.view(4, -1).norm(dim=1), 1e-4)
    assert found.hops.tolist() == [1, 0, 1, 2]
    assert found.response_by_hops()[1] == found.response[-1, [0, 2]].max()
    knows_numbers = name in ("premultiplied", "pengcde", "stg", "learned-beta")
    assert (found.renumbering_error > 1e-6) == knows_numbers


def test_examine_on_paths_and_streams():
    x, model = torch.randn(5, 2), dg.models.PENGCDE(2, 4, 1)
    found = probes.examine(model, x, path := path_of(TIMES, DENSE, "linear"), steps=4)
    assert_close(found.states[-1], model.trajectory(x, path, TIMES[-1:])[0].double(), 1e-4)
    edges = graph_of(DENSE.sum(0)).edge_index
    mean_gap = (found.states[2, edges[0]] - found.states[2, edges[1]]).square().sum(1).mean()
    assert_close(found.roughness[2], mean_gap / found.states[2].square().sum(1).mean())
    events = dg.Events([0, 1, 2], [1, 2, 3], [0, 1, 2], num_nodes=5)
    found = probes.examine(dg.models.CTAN(2, 4, 1, num_steps=1), x, events, steps=3)
    assert (found.response[:, 3] > 1e-8).tolist() == [False, False, False, True]
    assert found.hops[4] == torch.inf and found.response[-1, 4] == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: FieldNetwork(Heat, 2, 2, 1), "must be an instance"),
        (lambda: FieldNetwork(Heat(), 2, 2, 1, "verlet"), "PHDGN is that field"),
        (lambda: FieldNetwork(Heat(), 2, 2, 1, beta=0.5), "use method='predictor'"),
        (
            lambda: FieldNetwork(dg.models.GCN(2, 2, 1), 2, 2, 1)(X, GRAPH),
            "slope of the state's shape",
        ),
        (lambda: FieldNetwork(Heat(), 2, 2, 1, "predictor").steps(GRAPH), "no map of one state"),
        (lambda: AlongPath(FIELDS["flode"](2)), "cannot follow a path"),
        (lambda: Solver("predictor", adjoint=True), "no adjoint"),
        (lambda: probes.examine(Heat(), X, GRAPH), "wrap a bare field"),
        (
            lambda: GraphCDE(Heat(), 5, 2, 1, method="predictor")(
                DENSE[0].float(), path_of(TIMES, DENSE, "rectilinear"), TIMES
            ),
            "Use another interpolation",
        ),
    ],
)
def test_what_makes_no_sense_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
