"""The documentation site. `make docs` runs every example, and treats warnings as errors."""

import logging
import os
import shutil
from pathlib import Path

from sphinx_gallery.sorting import ExplicitOrder

import irloom

DOCS = Path(__file__).parent
EXAMPLES = DOCS.parent / "examples"

# The theme's Pygments styles would otherwise print every library's INFO messages.
logging.basicConfig()
logging.getLogger().handlers[0].setLevel(logging.WARNING)

project = html_title = "irloom"
release = irloom.__version__
extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx_gallery.gen_gallery"]
# The gallery also offers each script as a notebook, which is a download and not a page.
exclude_patterns = ["_build", "gallery/plot_*.ipynb"]
myst_heading_anchors = 3
default_role = "code"  # Docstrings mark code with single backticks.
autodoc_member_order = "bysource"

sphinx_gallery_conf = {
    "examples_dirs": str(EXAMPLES),
    "gallery_dirs": "gallery",
    "ignore_pattern": r"(^|[\\/])(?!plot_)[^\\/]*$",
    "within_subsection_order": ExplicitOrder(["plot_tour.py", "plot_graph.py", "*"]),
    "run_stale_examples": True,
    "abort_on_example_error": True,
    "image_scrapers": (),
    "reset_modules": (),
    "download_all_examples": False,
    "write_computation_times": False,
    "min_reported_time": float("inf"),
}

# Sphinx reads only what lies under docs/.
(DOCS / "gallery").mkdir(exist_ok=True)
for notebook in EXAMPLES.glob("*.ipynb"):
    shutil.copy(notebook, DOCS / "gallery")
os.environ["JUPYTER_PREFER_ENV_PATH"] = "1"  # This environment's kernel, not the user's own.
nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_timeout = 120
nb_render_error_lexer = "myst-ansi"

html_theme = "furo"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_show_copyright = False
html_show_sourcelink = False
