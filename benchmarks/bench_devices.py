"""A training step of each family on the CPU and, if there is one, on the GPU; small and large."""

from collections.abc import Callable

import torch
from timing import median_seconds

import dgde_lab as dg
from dgde_lab import models as m

DEVICES = ["cpu", *["cuda"] * torch.cuda.is_available()]
SIZES = {"lesson size": (100, 16), "large": (20_000, 32)}  # nodes, of 8 edges each, and width


def training_step(family: str, n: int, width: int, device: str) -> Callable[[], None]:
    torch.manual_seed(0)
    x, (first, second) = torch.randn(n, 4, device=device), torch.randint(n, (2, 2, 4 * n))
    graphs = [dg.Graph(torch.cat([e, e.flip(0)], 1), n).to(device) for e in (first, second)]
    path = dg.GraphPath(dg.Snapshots([0, 2], graphs))
    events = dg.Events(*first, torch.arange(4 * n) * 10 // (4 * n), num_nodes=n).to(device)
    model, inputs = {
        "GN-CDE": (m.GNCDE(4, width, 1, "euler"), (path, [2])),
        "PENG-CDE": (m.PENGCDE(4, width, 1, "euler"), (path, [2])),
        "FROND": (m.FROND(4, width, 1, num_steps=20), graphs[:1]),
        "PH-DGN": (m.PHDGN(4, width, 1, num_steps=20), graphs[:1]),
        "CTAN": (m.CTAN(4, width, 1, num_steps=2), [events]),
    }[family]
    optimizer = torch.optim.Adam(model.to(device).parameters(), 1e-4)

    def step() -> None:
        optimizer.zero_grad()
        model(x, *inputs).square().mean().backward()
        optimizer.step()
        if device == "cuda":
            torch.cuda.synchronize()

    return step


print(f"GPU: {torch.cuda.get_device_name() if 'cuda' in DEVICES else 'none, so the CPU alone'}")
for size, (n, width) in SIZES.items():
    for family in ("GN-CDE", "PENG-CDE", "FROND", "PH-DGN", "CTAN"):
        times = median_seconds(*(training_step(family, n, width, d) for d in DEVICES), rounds=3)
        each = ", ".join(f"{d} {1e3 * t:.0f} ms" for d, t in zip(DEVICES, times, strict=True))
        ratio = f", {times[0] / times[1]:.1f} times" if "cuda" in DEVICES else ""
        print(f"{family}, {size}: {each}{ratio}")
