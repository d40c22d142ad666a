"""The loss along the top eigenvectors."""

from landscape.plotting import MetricPlot
from landscape.plotting.metrics.loss_surface import draw_one

PLOT = MetricPlot("EigenSurface", None, "The loss along the top eigenvectors", draw_one)
