"""Copies, buffers, RNG state and hooks."""
