"""A figure as plain data, which can be drawn live by plotly or as a still by matplotlib.

All text is literal: neither markup nor LaTeX in it is interpreted.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor

from dgde_lab.plots import theme

_LARGEST = 1e30  # a run that diverged still draws a line off the edge of the plot


def array(values: Any) -> np.ndarray:
    """Any numbers as a float array that can be drawn."""
    values = values.numpy(force=True) if isinstance(values, Tensor) else values
    return np.atleast_1d(np.asarray(values, dtype=float)).clip(-_LARGEST, _LARGEST)


@dataclass
class Axis:
    title: str = ""
    range: tuple[float, float] | None = None  # give one, and it holds still as a slider moves
    log: bool = False
    ticks: Mapping[Any, str] | None = None


@dataclass
class Scale:
    """Values as colours. With a title it gets a colour bar."""

    low: float
    high: float
    title: str = ""
    colors: Sequence[str] = theme.AMOUNT


class Mark:
    """Something drawn in a panel."""


@dataclass
class Line(Mark):
    """NaN lifts the pen. Marks with a name appear in the legend."""

    x: Any
    y: Any
    name: str = ""
    color: str = theme.BLUE
    width: float = 2.2
    dash: str = "solid"  # or "dash", "dot"
    opacity: float = 1.0
    fill: bool = False


@dataclass
class Points(Mark):
    """Dots in one `color`, or coloured by `values` on a `scale`."""

    x: Any
    y: Any
    name: str = ""
    color: str = theme.INK
    size: float = 8
    symbol: str = "circle"  # or "circle-open", "diamond", "x"
    opacity: float = 1.0
    values: Any = None
    scale: Scale | None = None
    hover: Sequence[str] | None = None


@dataclass
class Surface(Mark):
    """A (rows, columns) array of heights. It is alone in its panel."""

    z: Any
    scale: Scale


@dataclass
class Heatmap(Mark):
    """A (rows, columns) array as colours, with row 0 at y = 0 and column 0 at x = 0."""

    z: Any
    scale: Scale


@dataclass
class Panel:
    """One pair of axes; without them, a bare drawing such as a network."""

    title: str
    marks: Sequence[Mark]
    x: Axis | None = None
    y: Axis | None = None
    width: float = 1.0  # relative to the other panels
    square: bool = False  # the same length for a unit of x and of y

    @property
    def color_bar(self) -> Scale | None:
        scales = (getattr(mark, "scale", None) for mark in self.marks)
        return next((scale for scale in scales if scale and scale.title), None)


@dataclass(repr=False)
class Chart:
    """Panels side by side. In a notebook it shows as a picture."""

    panels: Sequence[Panel]
    title: str = ""
    caption: str = ""  # a sentence that reads the picture at the current settings
    height: int = field(default=380, kw_only=True)

    def to_plotly(self) -> Any:
        from plotly.graph_objects import Figure

        from dgde_lab.plots.live import plotly_spec

        return Figure(plotly_spec(self))

    def to_matplotlib(self) -> Any:
        from dgde_lab.plots.still import matplotlib_figure

        return matplotlib_figure(self)

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        from dgde_lab.plots.still import WIDTH, png

        return png(self), {"width": WIDTH}

    def __repr__(self) -> str:
        return "<Chart>"
