"""Sphinx's settings. The build imports kertile for its docstrings, and uses no network."""

import re
from typing import Any

from sphinx.application import Sphinx

import kertile

project = "kertile"
release = kertile.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]

html_theme = "furo"
html_show_copyright = False
highlight_language = "none"
smartquotes = False  # Values such as "auto" must survive being copied.
myst_heading_anchors = 3  # So that a link to a heading is the same here and on GitHub.

default_role = "code"
toc_object_entries_show_parents = "hide"
autodoc_typehints = "none"  # NumPy's aliases expand to many lines.
autodoc_default_options = {
    "members": True,
    "inherited-members": "BaseEstimator,tuple",  # From our own bases, and not from these.
    "exclude-members": "get_metadata_routing,set_fit_request,set_partial_fit_request,"
    "set_predict_request,set_score_request",
}
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False


def escape_fitted_names(app: Sphinx, *event: Any) -> None:
    """Keep the underscore of names such as levels_, which reStructuredText reads as links."""
    lines = event[-1]
    for index, line in enumerate(lines):
        lines[index] = re.sub(r"(`[^`]*`)|(?<=\w)_\b", lambda match: match[1] or r"\_", line)


def setup(app: Sphinx) -> None:
    app.connect("autodoc-process-docstring", escape_fitted_names)
