from tests.defaults.conftest import _empty_working_folder, cli  # noqa: F401
