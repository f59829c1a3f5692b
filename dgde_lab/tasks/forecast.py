"""Forecasting node values from a window of past snapshots."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from dgde_lab._checks import check_choice, check_count
from dgde_lab.graphs import Snapshots, disjoint_union
from dgde_lab.solvers import GraphPath
from dgde_lab.tasks.base import SPLITS, Task


class Forecast(Task):
    """From `history` snapshots and their `x`, predict `x` another `horizon` snapshots later.

    Each window is a path of its own, with the features as a second control, and ends at its last
    observation: no spline can reach the target. The model's clock counts snapshots, which must
    be evenly spaced. Targets are split by time, 60%, 20% and 20%. Each node's values are divided
    by their mean size over the training period; scores are MAE in the original units.
    """

    epochs = 150

    def __init__(
        self,
        snapshots: Snapshots,
        history: int = 7,
        horizon: int = 1,
        interpolation: str = "linear",
    ) -> None:
        check_count("history", history, minimum=2)
        check_count("horizon", horizon)
        targets = np.arange(history + horizon - 1, len(snapshots))
        if len(targets) < 5:
            raise ValueError(
                f"history={history} and horizon={horizon} need at least {history + horizon + 4} "
                f"snapshots, and there are {len(snapshots)}. Shorten the history."
            )
        gaps = snapshots.times.diff()
        if not torch.allclose(gaps, gaps[0], rtol=1e-3, atol=0):
            raise ValueError(
                "Forecast needs evenly spaced snapshots. Make them with events.to_snapshots, or "
                "number them: Snapshots(range(len(graphs)), graphs)."
            )
        self.snapshots, self.values = snapshots, snapshots.x * 1.0  # counts become floats
        if not self.values.isfinite().all():
            raise ValueError("Every snapshot's x is a target here, so it must be finite.")
        self.history, self.horizon, self.interpolation = history, horizon, interpolation
        parts = np.split(targets, [round(0.6 * len(targets)), round(0.8 * len(targets))])
        self.splits = {name: part.tolist() for name, part in zip(SPLITS, parts, strict=True)}
        size = self.values[: self.splits["train"][-1] + 1].abs().mean(0)
        self.scale = size + (size == 0)
        self._paths = {name: self.windows(name) for name in SPLITS}

    def windows(self, split: str, observed: int | None = None) -> GraphPath:
        """A split's windows side by side as one path, with scaled features.

        With `observed`, the features after that many snapshots of each window are missing.
        """
        graphs = []
        for k, positions in enumerate(self._window_positions(split).T.tolist()):
            x = (self.values[positions] / self.scale).flatten(0, 1)
            if observed is not None and k >= observed:
                x = torch.full_like(x, torch.nan)
            union = disjoint_union([self.snapshots.graphs[p] for p in positions])
            graphs.append(union.replace(x=x))
        return GraphPath(Snapshots(range(self.history), graphs), self.interpolation, features=True)

    def inputs(self, split: str) -> tuple[Tensor, GraphPath]:
        """The `x0` and `path` that a model gets for a split."""
        first = self._window_positions(split)[:, 0].tolist()
        return (self.values[first] / self.scale).flatten(0, 1), self._paths[split]

    def predict(
        self, model: nn.Module, split: str = "test", path: GraphPath | None = None
    ) -> Tensor:
        """Forecasts in the original units, of shape (targets, n, channels)."""
        x0, own_path = self.inputs(split)
        scaled = model(x0, path or own_path, [self.history - 1])
        return scaled.view(-1, *self.scale.shape) * self.scale

    def baseline_forecasts(self, split: str = "test") -> dict[str, Tensor]:
        windows = self.values[torch.from_numpy(self._window_positions(split))]
        return {"persistence": windows[:, -1], "moving average": windows.mean(1)}

    def losses(self, model: nn.Module) -> Iterator[Tensor]:
        yield self._error(self.predict(model, "train"), "train")

    @torch.no_grad()
    def score(self, model: nn.Module, split: str = "test") -> float:
        return float(self._error(self.predict(model, split), split))

    def baselines(self, split: str = "test") -> dict[str, float]:
        forecasts = self.baseline_forecasts(split)
        return {name: float(self._error(values, split)) for name, values in forecasts.items()}

    def _window_positions(self, split: str) -> np.ndarray:
        check_choice("split", split, SPLITS)
        last = np.array(self.splits[split]) - self.horizon
        return last[:, None] + np.arange(1 - self.history, 1)

    def _error(self, predicted: Tensor, split: str) -> Tensor:
        return nn.functional.l1_loss(predicted, self.values[self.splits[split]])
