"""`make bench`: the toolkit timed beside a textbook baseline."""
