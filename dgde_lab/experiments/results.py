"""Reading what `reproduce` wrote."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from dgde_lab._files import DATA
from dgde_lab.experiments.runner import Settings, read_record


@dataclass(frozen=True, repr=False)
class Results:
    """An experiment's record: its command, settings, versions, hardware and runs."""

    record: Settings

    @property
    def command(self) -> str:
        return f"dgde-lab reproduce {self.record['experiment']} --size {self.record['size']}"

    def summary(self) -> pd.DataFrame:
        """Mean and standard deviation of the test score, by the settings that were varied."""
        runs = [run for run in self.record["runs"] if run["settings"]["stage"] == "final"]
        if not runs:
            raise ValueError(f"No final run has finished yet. `{self.command}` resumes.")
        settings = pd.DataFrame(run["settings"] for run in runs).drop(columns="seed")
        settings = settings.astype(object).fillna("")
        varied = [column for _, column in settings.items() if column.nunique() > 1]
        scores = pd.DataFrame(
            {"mean": run["scores"]["test"], **run["baselines"]["test"]} for run in runs
        )
        groups = scores.groupby(varied or settings["stage"], sort=False)
        table = groups.mean()
        table.insert(1, "std", groups["mean"].std())
        return table

    def scores(self, by: str = "model", split: str = "test", **where: object) -> dict[str, list]:
        """The seeds' scores for each value of the setting `by`, then the trivial baselines'.

        `where` keeps the runs with these settings, such as `system="heat"`.
        """
        models: dict[str, list] = {}
        baselines: dict[str, dict[int, float]] = {}
        for run in self.record["runs"]:
            settings = run["settings"]
            if (where | {"stage": "final"}).items() <= settings.items() and split in run["scores"]:
                models.setdefault(settings[by], []).append(run["scores"][split])
                for name, score in run["baselines"][split].items():
                    baselines.setdefault(name, {})[settings["seed"]] = score
        if not models:
            raise ValueError(
                f"No final run has the settings {where}. See .summary() for those run."
            )
        return models | {name: list(by_seed.values()) for name, by_seed in baselines.items()}

    def settings(self, **where: object) -> Settings:
        """What the final runs with these settings were given, but for their stage and seed."""
        for run in self.record["runs"]:
            if (where | {"stage": "final"}).items() <= run["settings"].items():
                return {k: v for k, v in run["settings"].items() if k not in ("stage", "seed")}
        raise ValueError(f"No final run has the settings {where}. See .summary() for those run.")

    def __repr__(self) -> str:
        return f"Results({self.command}: {len(self.record['runs'])} runs)"


def result_path(name: str, size: str, folder: str | PathLike[str]) -> Path:
    return Path(folder) / f"{name}-{size}.json"


def load_results(
    name: str, size: str = "paper", folder: str | PathLike[str] | None = None
) -> Results:
    """The results stored with the course, or those in `folder`."""
    path = result_path(name, size, DATA / "results" if folder is None else folder)
    if not path.is_file():
        raise FileNotFoundError(
            f"There is no {path.name} in {path.parent}. `dgde-lab reproduce` lists the "
            f"experiments; `dgde-lab reproduce {name} --size {size}` writes this one to results/."
        )
    return Results(read_record(path))
