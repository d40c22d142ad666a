"""Write figures, verdicts and the page that shows them. Never imports torch."""
