"""The papers' experiments, each at lesson size and at paper size."""

from os import PathLike

import torch

from dgde_lab._checks import check_choice
from dgde_lab.experiments import ctan, frond, gncde, pengcde, phdgn, real_tasks
from dgde_lab.experiments.results import Results, load_results, result_path
from dgde_lab.experiments.runner import FORMAT, SIZES, Runner, environment, read_record
from dgde_lab.experiments.sweeps import Ranking, Sweep, sweep
from dgde_lab.experiments.verdicts import claims
from dgde_lab.training import resolve_device

__all__ = [
    "EXPERIMENTS",
    "SIZES",
    "Ranking",
    "Results",
    "Sweep",
    "claims",
    "load_results",
    "reproduce",
    "sweep",
]

EXPERIMENTS = {
    name: experiment
    for module in (gncde, pengcde, real_tasks, frond, phdgn, ctan)
    for name, experiment in module.EXPERIMENTS.items()
}


def reproduce(
    name: str,
    size: str = "lesson",
    device: str | torch.device = "auto",
    folder: str | PathLike[str] = "results",
) -> Results:
    """Run an experiment into `folder`/NAME-SIZE.json, resuming after the last run saved there.

    Seeds and candidates are joblib jobs: `joblib.parallel_config` spreads them over workers.
    """
    check_choice("experiment", name, EXPERIMENTS)
    check_choice("size", size, SIZES)
    experiment, path = EXPERIMENTS[name], result_path(name, size, folder)
    device = resolve_device(device)
    header = {"experiment": name, "size": size, "settings": experiment.sizes[size]}
    header |= environment(device)
    record = {"format": FORMAT, **header, "complete": False, "runs": []}
    if path.exists():
        record = read_record(path)
        # One file describes one set-up, so runs from another are never mixed into it.
        different = [key for key in header if record.get(key) != header[key]]
        if different:
            raise ValueError(
                f"{path} holds runs with other {' and '.join(different)}. "
                "Move it away, or choose another folder with --output."
            )
        print(f"Going on from the {len(record['runs'])} runs in {path}.")
    runner = Runner(experiment, record, path, device)
    runner.save()
    experiment.plan(runner, **experiment.sizes[size])
    record["complete"] = True
    runner.save()
    return Results(record)
