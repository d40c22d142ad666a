"""Which data are measured, and what each batch counts for."""
