"""Run the metrics, and send their rows to a file, to memory or to a dashboard."""
