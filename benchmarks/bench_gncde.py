"""A GN-CDE training step and its path's memory, against torchcde's dense spline."""

from collections.abc import Callable

import torch
import torchcde
from timing import median_seconds, report
from torch import Tensor
from torchdiffeq import odeint

import dgde_lab as dg

snapshots = dg.simulate("heat", "grid", num_nodes=400)
states, times, n = snapshots.x, snapshots.times, snapshots.num_nodes
path = dg.GraphPath(snapshots, "natural_cubic")
torch.manual_seed(0)
model = dg.models.GNCDE(1, 20, 1, method="rk4", step_size=0.1)
optimizer = torch.optim.Adam(model.parameters(), lr=1e-3)

dense = torch.stack([graph.operator(model.operator).to_dense() for graph in snapshots.graphs])
coefficients = torchcde.natural_cubic_coeffs(dense.flatten(1), times.float())
# The spline's far tails are subnormal, and would slow the dense recipe down unfairly.
coefficients[coefficients.abs() < 1e-25] = 0
spline = torchcde.CubicSpline(coefficients, times.float())


def dense_field(s: Tensor, z: Tensor) -> Tensor:
    fused = (spline.evaluate(s) + spline.derivative(s)).view(n, n)
    return model.field.layers[0](fused.T @ z).tanh()


def dense_forward() -> Tensor:
    z0, options = model.encoder(states[0]), {"step_size": 0.1}
    return model.decoder(odeint(dense_field, z0, times.float(), method="rk4", options=options))


def training_step(forward: Callable[[], Tensor]) -> Callable[[], None]:
    def step() -> None:
        optimizer.zero_grad()
        (forward() - states).abs().mean().backward()
        optimizer.step()

    return step


steps = training_step(lambda: model(states[0], path, times)), training_step(dense_forward)
report("GN-CDE training step, against torchcde and torchdiffeq", *median_seconds(*steps, rounds=15))
print(
    f"Path memory: {path.nbytes / 1e6:.2f} MB against {coefficients.nbytes / 1e6:.0f} MB of dense "
    f"coefficients, {path.nbytes / coefficients.nbytes:.2%}"
)
