"""IR as HTML, for notebooks and browsers. `Node` loads this on first use."""

from .explorer import Exploration
from .markup import representations

__all__ = ["Exploration", "representations"]
