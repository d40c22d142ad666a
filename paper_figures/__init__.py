"""One script per figure, and the style that they share."""
