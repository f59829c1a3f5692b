"""Running an experiment so that it can be interrupted, resumed and checked."""

import json
import os
import platform
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
from torch import nn

from dgde_lab._files import replacing
from dgde_lab.tasks import Task
from dgde_lab.training import DivergenceError, fit

FORMAT = 1
SIZES = ("lesson", "paper")
Settings = dict[str, Any]


@dataclass(frozen=True)
class Experiment:
    """`plan(runner, **sizes[size])` asks for runs, and `build(settings)` sets each one up."""

    summary: str
    sizes: dict[str, Settings]
    plan: Callable[..., None]
    build: Callable[[Settings], tuple[nn.Module, Task]]
    splits: tuple[str, ...] = ()  # scored besides validation and test
    # Further measures of a final run: for each, the model's score and the trivial baselines'.
    measures: Callable[[Any, Any, Settings], Settings] | None = None


class Runner:
    """Trains what a plan asks for, saves after each run, and skips the runs already saved."""

    def __init__(
        self, experiment: Experiment, record: Settings, path: Path, device: torch.device
    ) -> None:
        self.experiment, self.record, self.path, self.device = experiment, record, path, device
        self.count, self._higher_is_better = 0, False

    def run(self, **settings: Any) -> Settings:
        """The scores of one run. `settings` name its stage, seed and epochs, and feed `build`."""
        self.count += 1
        label = f"run {self.count}: " + " ".join(f"{k}={v}" for k, v in settings.items())
        for saved in self.record["runs"]:
            if saved["settings"] == settings:
                print(f"{label} (already done)")
                self._higher_is_better = saved.get(
                    "higher_is_better", self.record["higher_is_better"]
                )
                return saved["scores"]
        print(label, flush=True)
        torch.manual_seed(settings["seed"])
        model, task = self.experiment.build(settings)
        options: Settings = {
            k: settings.get(k) for k in ("epochs", "learning_rate", "weight_decay", "patience")
        }
        diverged = False
        try:
            result = fit(model, task, settings["seed"], self.device, **options)
        except DivergenceError as error:  # an outcome like any other, scored at its best weights
            result, diverged = error.result, True
        if result.interrupted:
            raise KeyboardInterrupt
        tuning = settings["stage"] == "tuning"  # choices are made without a look at the test
        splits = ("validation",) if tuning else ("validation", "test", *self.experiment.splits)
        scores = {split: task.score(model, split) for split in splits}
        baselines = {split: task.baselines(split) for split in splits}
        if self.experiment.measures and not tuning:
            for name, pair in self.experiment.measures(model, task, settings).items():
                scores[name], baselines[name] = pair
        self.record["metric"], self.record["higher_is_better"] = task.metric, task.higher_is_better
        self._higher_is_better = task.higher_is_better
        self.record["runs"].append(
            {
                "settings": settings,
                "metric": task.metric,
                "higher_is_better": task.higher_is_better,
                "scores": {k: float(f"{v:.6g}") if v == v else None for k, v in scores.items()},
                "baselines": baselines,
                "best_epoch": result.best_epoch,
                "diverged": diverged,
                "seconds": round(result.seconds, 1),
            }
        )
        self.save()
        return self.record["runs"][-1]["scores"]

    def tune(self, candidates: Iterable[Settings], seeds: int = 1, **shared: Any) -> Settings:
        """The candidate with the best mean validation score over the first `seeds` seeds."""
        return self.search(candidates, seeds, **shared)[1]

    def search(
        self, candidates: Iterable[Settings], seeds: int = 1, **shared: Any
    ) -> tuple[float, Settings]:
        """That score, and that candidate."""
        scored = []
        for candidate in candidates:
            runs = [self.run(stage="tuning", seed=k, **shared | candidate) for k in range(seeds)]
            if all(scores["validation"] is not None for scores in runs):
                scored.append((sum(scores["validation"] for scores in runs) / seeds, candidate))
        choose = max if self._higher_is_better else min
        return choose(scored, key=lambda pair: pair[0])

    def final(self, seeds: Iterable[int], **settings: Any) -> list[Settings]:
        return [self.run(stage="final", seed=seed, **settings) for seed in seeds]

    def save(self) -> None:
        with replacing(self.path) as scratch:
            scratch.write_text(json.dumps(self.record, indent=1) + "\n", encoding="utf-8")


def read_record(path: Path) -> Settings:
    try:
        record = json.loads(path.read_bytes())
        is_newer = record["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise ValueError(
            f"{path} is damaged, or no result of `dgde-lab reproduce`. Move it away."
        ) from None
    if is_newer:
        raise ValueError(f"{path} was written by a newer dgde_lab. Upgrade to read it.")
    return record


def environment(device: torch.device) -> Settings:
    """Versions and hardware."""
    packages = ("dgde-lab", "torch", "torchdiffeq", "torch-geometric", "numpy", "scipy", "networkx")
    return {
        "versions": {"python": platform.python_version()} | {p: version(p) for p in packages},
        "hardware": {
            "device": torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu",
            "processor": torch.cpu.get_capabilities().get("cpu_name")
            if hasattr(torch.cpu, "get_capabilities")
            else platform.processor(),
            "system": f"{platform.system()} {platform.machine()}",
            "cores": os.cpu_count(),
            "threads": torch.get_num_threads(),
        },
    }
