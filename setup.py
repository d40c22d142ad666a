"""Ships conf/ and paper_figures/ inside the package, which pyproject.toml alone cannot say."""

from setuptools import find_namespace_packages, setup

BESIDE = ("conf", "paper_figures")
patterns = [pattern for top in ("landscape", *BESIDE) for pattern in (top, f"{top}.*")]
found = find_namespace_packages(include=patterns, exclude=["*.__pycache__"])

setup(
    packages=[name if name.startswith("landscape") else f"landscape.{name}" for name in found],
    package_dir={"landscape": "landscape"} | {f"landscape.{name}": name for name in BESIDE},
)
