"""The codemod from the spelling of TVM 0.12-0.23 to that of 0.27."""

from .entry import upgrade, upgrade_cells, upgrade_text

__all__ = ["upgrade", "upgrade_cells", "upgrade_text"]
