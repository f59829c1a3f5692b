import numpy as np
import pytest
import torch
from helpers import assert_close
from scipy.integrate import solve_ivp
from scipy.special import expit

import dgde_lab as dg
from dgde_lab.graphs import FAMILIES

EQUATIONS = {
    "heat": lambda x, a: a @ x - a.sum(1) * x,
    "gene": lambda x, a: -x + a @ (x**2 / (1 + x**2)),
    "wealth": lambda x, a: -0.5 * x + x**0.6 + a @ x - a.sum(1) * x,
    "opinion": lambda x, a: -x + expit(20 * (a @ x / np.maximum(a.sum(1), 1) - 0.5)),
}


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("system", EQUATIONS)
def test_agrees_with_scipy(system, family):
    options = {"num_snapshots": 12, "num_changes": 3, "duration": 1, "drop_probability": 0.2}
    run = dg.simulate(system, family, 25, dtype=torch.float64, add_probability=0.05, **options)
    x = run.x[0, :, 0].numpy()
    for k in range(len(run) - 1):
        a, span = run.graphs[k].operator().to_dense().numpy(), run.times[k : k + 2].tolist()
        solution = solve_ivp(
            lambda _, x, a=a: EQUATIONS[system](x, a), span, x, rtol=1e-10, atol=1e-12
        )
        x = solution.y[:, -1]
        assert_close(run.x[k + 1, :, 0], x, 1e-5)


def test_the_benchmark_is_as_described():
    run = dg.simulate("heat")
    assert run.x.shape == (120, 400, 1) and run.times[0] == 0 and run.times[-1] <= 5
    start = run.x[0].view(20, 20)
    assert (start[1:5, 1:5] == 25).all() and (start[9:15, 9:15] == 20).all()
    assert (start[1:5, 7:13] == 17).all() and start.count_nonzero() == 16 + 36 + 24
    dense = torch.stack([graph.operator().to_dense() for graph in run.graphs])
    assert torch.equal(dense, dense.mT) and dense.max() == 1
    changes = dense.diff(dim=0)
    assert changes.any(dim=(1, 2)).sum() == 10
    assert (changes > 0).sum() / 20 == pytest.approx(0.001 * 78_300, rel=0.15)
    assert (changes < 0).sum() / 20 == pytest.approx(0.02 * 1_700, rel=0.2)


def test_the_seed_decides_everything():
    one, same, other = (
        dg.simulate("gene", "random", 20, seed, num_snapshots=12) for seed in (1, 1, 2)
    )
    assert torch.equal(one.x, same.x) and not torch.equal(one.times, other.times)


@pytest.mark.parametrize("family", ["grid", "small_world", "community"])
def test_opinion_leaves_two_camps(family):
    end = dg.simulate("opinion", family, 100, num_snapshots=12).x[-1]
    assert (end < 0.1).sum() > 15 and (end > 0.9).sum() > 15


def test_a_graph_and_a_start_of_ones_own():
    pair = dg.Graph([[0, 1], [1, 0]], 3, [2.0, 2.0])
    run = dg.simulate(
        "heat", pair, x0=[[1.0], [-1], [7]], k=0.5, drop_probability=0, add_probability=0
    )
    assert_close(run.x[:, 0, 0], torch.exp(-2 * run.times), 1e-5)
    assert (run.x[:, 2] == 7).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"system": "Heat"}, "Did you mean 'heat'"),
        ({"system": "heat", "delta": 1}, "Unknown heat parameter"),
        ({"system": "heat", "num_snapshots": 5}, "num_changes must be below"),
        ({"system": "heat", "graph": dg.Graph([[0], [1]], 4)}, "undirected"),
        ({"system": "wealth", "k": 3, "num_nodes": 4}, "blows up"),
    ],
)
def test_bad_settings(options, message):
    with pytest.raises(ValueError, match=message):
        dg.simulate(**options)
