"""The built-in study, on batch normalisation: one script per figure, and its claims."""
