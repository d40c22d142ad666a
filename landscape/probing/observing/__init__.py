"""What the real step did, and every comparison with it."""
