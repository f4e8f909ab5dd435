"""PyInstaller finds this file by its name, and calls `hook`."""

from irloom.tools.pyinstaller.collecting import hook

__all__ = ["hook"]
