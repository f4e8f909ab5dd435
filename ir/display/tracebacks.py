"""How errors look in IPython, which would otherwise show each of irloom's frames."""

from __future__ import annotations

import re
import sys
from typing import Any

from ..site import is_own_module

_MOST_FRAMES = 10


def _cells() -> Any:
    """The running IPython's register of cells, if there is one."""
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", lambda: None)
    return getattr(get_ipython(), "compile", None)


def shown_name(filename: str) -> str:
    """`In[3]` for the made-up file of a notebook's cell. Any other name is kept."""
    label = getattr(_cells(), "format_code_name", lambda name: None)(filename)
    return str(label[1]) if label else filename


def with_cell_names(text: str) -> str:
    """Rendered diagnostics, with `shown_name` after each arrow."""
    place = r"(?m)^( *(?:\x1b\[[\d;]*m)?-->(?:\x1b\[0m)? )(.*)(?=:\d+:\d+$)"
    return re.sub(place, lambda found: found[1] + shown_name(found[2]), text)


def brief_traceback(kind: str, message: str) -> list[str]:
    """For `_render_traceback_`: the user's own frames, and then the message.

    It takes no exception, since one that held a call on itself would keep its frames' arrays alive.
    """
    import linecache
    import traceback

    shown = getattr(sys, "last_value", None)  # IPython sets it before it asks.
    frames = []
    for frame, line in traceback.walk_tb(shown and shown.__traceback__):
        module, code = frame.f_globals.get("__name__"), frame.f_code
        if module and not is_own_module(module) and not module.startswith(("IPython.", "<")):
            text = linecache.getline(code.co_filename, line).strip()
            frames.append(f"{shown_name(code.co_filename)}:{line}, in {code.co_name}\n    {text}")
    return [*frames[-_MOST_FRAMES:], f"{kind}: {with_cell_names(message)}"]
