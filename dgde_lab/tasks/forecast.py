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
    be evenly spaced. Targets are split by time, 60%, 20% and 20%. A node's values are divided by
    their mean size in the window, plus a tenth of that over the training period, so the model
    learns shapes and not levels. Scores are MAE in the original units.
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
        self.floor = 0.1 * size + (size == 0)
        self._paths: dict[tuple[str, int], GraphPath] = {}

    def inputs(self, split: str, observed: int | None = None) -> tuple[Tensor, GraphPath, Tensor]:
        """A split's windows side by side: the `x0` and `path` for a model, and their scale.

        With `observed`, only that many snapshots of each window have their features.
        """
        seen = self._seen(split, observed)
        scale = seen.abs().mean(1) + self.floor
        x = (seen / scale[:, None]).transpose(0, 1).flatten(1, 2)
        if (split, len(x)) not in self._paths:
            graphs = [
                disjoint_union([self.snapshots.graphs[p] for p in positions]).replace(
                    x=x[k] if k < len(x) else torch.full_like(x[0], torch.nan)
                )
                for k, positions in enumerate(self._positions(split).T.tolist())
            ]
            windows = Snapshots(range(self.history), graphs)
            self._paths[split, len(x)] = GraphPath(windows, self.interpolation, features=True)
        return x[0], self._paths[split, len(x)], scale

    def predict(self, model: nn.Module, split: str = "test", observed: int | None = None) -> Tensor:
        """Forecasts in the original units, of shape (targets, n, channels)."""
        x0, path, scale = self.inputs(split, observed)
        return model(x0, path, [self.history - 1]).view_as(scale) * scale

    def baseline_forecasts(
        self, split: str = "test", observed: int | None = None
    ) -> dict[str, Tensor]:
        seen = self._seen(split, observed)
        return {"persistence": seen[:, -1], "moving average": seen.mean(1)}

    def losses(self, model: nn.Module) -> Iterator[Tensor]:
        yield self._error(self.predict(model, "train"), "train")

    @torch.no_grad()
    def score(self, model: nn.Module, split: str = "test") -> float:
        return float(self._error(self.predict(model, split), split))

    def baselines(self, split: str = "test") -> dict[str, float]:
        forecasts = self.baseline_forecasts(split)
        return {name: float(self._error(values, split)) for name, values in forecasts.items()}

    def _seen(self, split: str, observed: int | None) -> Tensor:
        if observed is not None:
            check_count("observed", observed)
        return self.values[torch.from_numpy(self._positions(split)[:, :observed])]

    def _positions(self, split: str) -> np.ndarray:
        check_choice("split", split, SPLITS)
        last = np.array(self.splits[split]) - self.horizon
        return last[:, None] + np.arange(1 - self.history, 1)

    def _error(self, predicted: Tensor, split: str) -> Tensor:
        return nn.functional.l1_loss(predicted, self.values[self.splits[split]])
