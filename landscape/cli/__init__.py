"""The `landscape` command. The only package that knows Hydra."""
