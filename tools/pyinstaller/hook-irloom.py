"""PyInstaller finds this file by its name, and calls `hook`."""

from irloom.tools.pyinstaller.collecting import hook

__all__ = ["excludedimports", "hook"]

# irloom uses these only if the application does, which then brings them in itself.
excludedimports = ["IPython", "tvm", "tvm_ffi"]
