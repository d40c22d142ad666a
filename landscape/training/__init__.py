"""The built-in training loop, with its checkpoints and signals."""
