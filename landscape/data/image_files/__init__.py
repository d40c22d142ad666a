"""Labelled images from files: finding, decoding, caching and downloading them."""
