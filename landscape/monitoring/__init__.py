"""How far runs are, and whether anything is working on them. Never imports torch."""
