"""The widget that shows a chart. plotly's own sends 5 MB for each figure; this, once a kernel."""

import base64
import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from anywidget import AnyWidget
from plotly.offline import get_plotlyjs
from traitlets import Unicode

from dgde_lab.plots import Chart
from dgde_lab.plots.live import plotly_spec

_HERE = Path(__file__).parent
_ANNOUNCE = """
globalThis.dgdePlotly = window.Plotly;
globalThis.dispatchEvent(new Event("dgde-plotly"));
export default {};
"""


class ChartView(AnyWidget):
    _esm = (_HERE / "view.js").read_text(encoding="utf-8")
    _css = (_HERE / "view.css").read_text(encoding="utf-8")
    spec = Unicode('{"data": [], "layout": {}}').tag(sync=True)

    def show(self, chart: Chart) -> None:
        self.spec = json.dumps(plotly_spec(chart), default=_typed_array)


@cache
def load_plotly() -> AnyWidget:
    """A widget without a view whose code is plotly.js. Being state, it survives a page reload."""

    class PlotlyLibrary(AnyWidget):
        _esm = get_plotlyjs() + _ANNOUNCE

    return PlotlyLibrary()


def _typed_array(values: np.ndarray) -> dict[str, Any]:
    content = base64.b64encode(np.ascontiguousarray(values, "<f8").tobytes()).decode()
    return {"dtype": "f8", "bdata": content, "shape": ",".join(map(str, values.shape))}
