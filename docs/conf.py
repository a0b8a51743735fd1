"""The site, which `tox -e docs` builds. Its pages are Markdown that also reads on a git host."""

import re
import sys
from pathlib import Path

import fdiv

sys.path.insert(0, str(Path(__file__).parent / "reference"))

from built_ins import BuiltIns

project = html_title = "fdiv"
release = fdiv.__version__
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinxarg.ext",
]

myst_heading_anchors = 3
smartquotes = False  # it would turn the -- of an option into a dash
nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 600
nb_merge_streams = True
nb_output_stderr = "warn"  # so a tutorial that warns fails the build

default_role = "code"
autodoc_default_options = {"members": True}
autodoc_member_order = "bysource"
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_attr_annotations = False
napoleon_use_param = False  # arguments that share a description stay on one line
strip_signature_backslash = True  # which keeps the last character of `classes_`
toc_object_entries_show_parents = "hide"

html_theme = "pydata_sphinx_theme"
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_sourcelink = html_show_copyright = False
html_sidebars = {"index": []}
html_theme_options = {"secondary_sidebar_items": {"reference/*": ["page-toc"]}, "show_toc_level": 2}

_CONTENTS = {"index", "guide", "api", "tutorials/index", "extending/plugins", "benchmarks/index"}
_NOTEBOOK = "---\nfile_format: mystnb\nkernelspec:\n  name: python3\n---\n"


def _prepare(app, name, source):
    """A page of contents gets a toctree of the links that it lists. A tutorial's code is run."""
    if name in _CONTENTS:
        links = re.findall(r"(?m)^- \[(.+?)\]\((\S+)\.md\)", source[0])
        entries = "".join(f"{title} <{page}>\n" for title, page in links)
        source[0] += f"\n```{{toctree}}\n:hidden:\n\n{entries}```\n"
    elif name.startswith("tutorials/"):
        # Its stored pictures are for a git host; here the code draws them afresh.
        text = re.sub(r"(?m)^!\[.*$", "", source[0])
        source[0] = _NOTEBOOK + text.replace("```python\n", "```{code-cell} ipython3\n")


def _is_skipped(app, what, name, member, skip, options):
    """scikit-learn adds a `set_*_request` to each estimator, and documents them itself."""
    return True if re.fullmatch(r"set_\w+_request", name) else None


def _drop_filler(app, what, name, member, options, lines):
    """Python gives each field of a named tuple a docstring that only says its position."""
    if lines and lines[0].startswith("Alias for field number"):
        lines.clear()


def setup(app):
    app.connect("autodoc-process-docstring", _drop_filler)
    app.add_directive("built-ins", BuiltIns)
    app.connect("autodoc-skip-member", _is_skipped)
    app.connect("source-read", _prepare)
