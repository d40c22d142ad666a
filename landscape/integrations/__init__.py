"""Track a run inside a training framework. Import the module of the one that you use."""
