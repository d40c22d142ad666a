"""Layers as functions, with quick first and second derivatives. Imports only torch."""
