"""Sphinx's settings for `make docs`."""

import sys
from importlib import metadata
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

project = "landscape"
release = metadata.version("landscape")
author = "The landscape authors"
html_title = project

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx_copybutton",
    "scripts.manual.docstrings",
    "scripts.manual.reports",
]
myst_heading_anchors = 4  # as on GitHub, so that a link works in both places
highlight_language = "text"

autodoc_default_options = {"members": True}
autodoc_docstring_signature = False
autodoc_member_order = "bysource"
autodoc_mock_imports = ["accelerate", "transformers"]
autodoc_typehints = "none"
add_module_names = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_show_search_summary = False  # it would fetch pages, which a browser forbids under file://
html_copy_source = False
html_use_index = html_domain_indices = False
