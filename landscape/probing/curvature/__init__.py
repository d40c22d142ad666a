"""Curvature as a linear operator."""
