"""Compose, name, plan, launch and replay runs."""
