"""What every figure script shares: the sheet that it draws on, the marks, and each arm's look."""

from landscape.paper_figures.style.axes import log_scale
from landscape.paper_figures.style.distributions import fan, ridges
from landscape.paper_figures.style.marks import curves, lines, points
from landscape.paper_figures.style.script import Script
from landscape.paper_figures.style.sheet import Sheet

__all__ = ["Script", "Sheet", "curves", "fan", "lines", "log_scale", "points", "ridges"]
