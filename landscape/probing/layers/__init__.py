"""Which layers a model has, and their activations."""
