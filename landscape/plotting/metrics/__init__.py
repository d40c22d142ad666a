"""One file per metric, which names its `MetricPlot` as `PLOT`, and is found by being here."""
