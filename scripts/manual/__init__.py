"""What builds the manual's site, runs its examples and remakes their pictures."""
