"""The built-in claims. Every module here lists some as `CLAIMS`, and is found by being here."""
