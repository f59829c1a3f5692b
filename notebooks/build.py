"""Execute the lessons in source/ into the notebooks beside this file.

    python notebooks/build.py [PREFIX ...]

Real data is required, so that no committed notebook shows a stand-in.
"""

import sys
import time
from pathlib import Path

import jupytext
import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parent
WIDGET_VIEW = "application/vnd.jupyter.widget-view+json"


def build(source: Path) -> None:
    notebook = jupytext.read(source)
    NotebookClient(notebook, timeout=600, store_widget_state=False, record_timing=False).execute()
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        cell.metadata = {key: cell.metadata[key] for key in ("tags",) if key in cell.metadata}
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if strip_widget(output)]
            if any("GENERATED STAND-IN" in output.get("text", "") for output in cell.outputs):
                sys.exit(f"{source.name} ran on a stand-in. Fetch the data: dgde-lab data --all")
    notebook.metadata = {
        "kernelspec": notebook.metadata.kernelspec,
        "language_info": {"name": "python", "pygments_lexer": "ipython3"},
    }
    nbformat.write(notebook, FOLDER / f"{source.stem}.ipynb")


def strip_widget(output: nbformat.NotebookNode) -> bool:
    """Drop the live view, which a saved notebook cannot show. Is anything left worth keeping?"""
    data = output.get("data", {})
    was_widget = data.pop(WIDGET_VIEW, None) is not None
    return not was_widget or data["text/plain"].startswith("Lab: ")


if __name__ == "__main__":
    for source in sorted(FOLDER.glob("source/*.py")):
        if source.name.startswith(tuple(sys.argv[1:]) or ""):
            started = time.perf_counter()
            build(source)
            print(f"{source.stem}: {time.perf_counter() - started:.0f} s", flush=True)
