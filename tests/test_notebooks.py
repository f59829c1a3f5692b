"""The committed notebooks, as files. nbval is what runs them."""

import re
from pathlib import Path

import jupytext
import nbformat
import pytest

import dgde_lab as dg

FOLDER = Path(__file__).parents[1] / "notebooks"
LESSONS = sorted({file.stem for file in [*FOLDER.glob("*.ipynb"), *FOLDER.glob("source/*.py")]})
every_lesson = pytest.mark.parametrize("lesson", LESSONS)


def cells_of(lesson):
    return nbformat.read(FOLDER / f"{lesson}.ipynb", 4).cells


def prose_of(lesson):
    return "\n".join(cell.source for cell in cells_of(lesson) if cell.cell_type == "markdown")


@every_lesson
def test_matches_its_source(lesson):
    source = jupytext.read(FOLDER / f"source/{lesson}.py").cells
    ours, theirs = (
        [(cell.cell_type, cell.source, cell.metadata.get("tags")) for cell in cells]
        for cells in (cells_of(lesson), source)
    )
    assert ours == theirs, "run `make notebooks`"


@every_lesson
def test_is_executed_light_and_readable_without_a_kernel(lesson):
    text = (FOLDER / f"{lesson}.ipynb").read_text(encoding="utf-8")
    code = [cell for cell in cells_of(lesson) if cell.cell_type == "code"]
    outputs = [output for cell in code for output in cell.outputs]
    assert len(text.encode()) < 1e6 and all(cell.execution_count for cell in code)
    assert sum("image/png" in output.get("data", {}) for output in outputs) >= 3
    assert not [o for o in outputs if o.output_type == "error" or o.get("name") == "stderr"]
    assert not re.search(r'widget-(view|state)|STAND-IN|[\s"]/(home|Users|root|tmp|work)/', text)
    assert 1000 <= len(prose_of(lesson).split()) <= 2500


@every_lesson
def test_links_lead_somewhere(lesson):
    for target in re.findall(r"\]\((\w+\.ipynb)\)", prose_of(lesson)):
        assert (FOLDER / target).exists()


@every_lesson
def test_the_folded_solutions_solve_the_exercises(lesson):
    code = [cell for cell in cells_of(lesson) if cell.cell_type == "code"]
    (exercise,) = [cell for cell in code if "exercise" in cell.metadata.get("tags", [])]
    folded = re.findall(r"<details>(.*?)</details>", prose_of(lesson), re.DOTALL)
    solutions = re.findall(r"```python\n(.*?)```", "".join(folded), re.DOTALL)
    assert (len(folded), len(solutions)) == (3, 2)
    names = {}
    exec(code[0].source + "\n" + exercise.source, names)
    assert names["check"]() == "Not solved yet."
    exec("\n".join(solutions), names)
    assert names["check"]() == "Correct."


def test_every_lab_is_in_a_lesson():
    sources = "\n".join(cell.source for lesson in LESSONS for cell in cells_of(lesson))
    assert set(re.findall(r"^(?:\w+ = )?dg\.labs\.(\w+)\(", sources, re.MULTILINE)) == set(
        dg.labs.catalog()
    )
