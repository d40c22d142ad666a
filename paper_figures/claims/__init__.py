"""The claims of the built-in study, and the set-ups and statistics that its figures share."""
