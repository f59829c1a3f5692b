"""docs/claims.md, as `dgde-lab claims` prints it."""

from collections.abc import Iterable, Mapping

import pandas as pd

from dgde_lab.experiments.published import TABLE_1, TABLE_2
from dgde_lab.experiments.results import load_results
from dgde_lab.experiments.verdicts import claims

_INTRODUCTION = """# The papers' claims

`dgde-lab claims` writes this page from the stored results. An experiment in `code` runs with
`dgde-lab reproduce NAME --size paper`, and [results](results.md) gives its method and spread.
The few others are computed as the page is written.

A claim **held** if every one of its checks passed on the means over the seeds, and **held in
part** if some did. Our runs are shorter and less tuned than the papers', with three seeds for
most, so a claim that **did not hold at this size** is not refuted. Nor is a verdict a test of
significance: lesson 13 has those. We read the GN-CDE paper whole, a summary of PH-DGN's, and
for the other three the authors' replies to their reviewers. A paper's figure is given where
those have one."""

_TABLES = """## GN-CDE's tables

Interpolation plus extrapolation MAE on 400 nodes: our mean ± standard deviation over three
seeds, and in brackets the paper's mean over ten. Ours have 400 training steps, where the paper
has 2,000. Each model keeps the activation and operator that validation chose for it on the
grid. The paper calls the graph ODE "Neural ODE". Heat soon settles on the denser graphs, which
makes our errors there small."""


def markdown(table: pd.DataFrame) -> str:
    def line(cells: Iterable[object]) -> str:
        return f"| {' | '.join(map(str, cells))} |"

    rows = map(line, table.itertuples(index=False))
    return "\n".join([line(table.columns), "|" + "---|" * table.shape[1], *rows])


def claims_page() -> str:
    parts = [_INTRODUCTION]
    for paper, rows in claims().groupby("paper", sort=False):
        table = rows.drop(columns="paper").rename(columns={"theirs": "the paper"})
        parts += [f"## {paper}", markdown(table.rename(columns=str.capitalize))]
    first = load_results("gncde-table-1").sweep("system", "graph").runs
    second = load_results("gncde-table-2").sweep("graph", by="interpolation").runs
    tables = _beside(first, TABLE_1, "Table I"), _beside(second, TABLE_2, "Table II, heat")
    return "\n\n".join([*parts, _TABLES, *tables]) + "\n"


def _beside(runs: pd.DataFrame, published: Mapping[tuple[str, str], float], title: str) -> str:
    def cell(scores: pd.Series) -> str:
        theirs = f" ({published[scores.name]:.3f})" if scores.name in published else ""
        return f"{scores.mean():.3f} ± {scores.std():.3f}{theirs}"

    cells = runs.groupby(["task", "method"], sort=False)["score"].apply(cell).unstack(sort=False)
    return markdown(cells.rename_axis(title).reset_index())
