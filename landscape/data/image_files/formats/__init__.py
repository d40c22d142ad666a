"""One module per file format. Each has `find(files)`, which yields a `ImageSource` per data set."""
