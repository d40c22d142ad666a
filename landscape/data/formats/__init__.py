"""One module per file format. Each has `find(files)`, which yields a `Source` per data set."""
