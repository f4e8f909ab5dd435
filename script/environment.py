"""The names that a text starts with, and the packages that it can import."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from ..parser import Binding, Namespace, missing_name
from . import ir, tirx
from .dims import dims
from .old_spellings import OLD_DIALECT

Load = Callable[[], Any]


def _module(name: str) -> Load:
    return partial(importlib.import_module, name, __package__)


def _member(module: Load, name: str) -> Load:
    return lambda: getattr(module(), name)


class Package(Namespace):
    """Stands in for a package, and offers only what a script may use of it."""

    def __init__(self, name: str, members: dict[str, Load]) -> None:
        self._name = name
        self._members = members

    def __getattr__(self, name: str) -> Any:
        if name not in self._members:
            lacking = () if self._members else (name,)
            raise missing_name(
                self._name, name, self._members, removed=OLD_DIALECT, unsupported=lacking
            )
        return self._members[name]()


_relax, _tile = _module(".relax"), _module(".tirx.tile")
_base_py_module = _member(_module(".pymodule"), "BasePyModule")
_SCRIPT: dict[str, Load] = {
    "ir": lambda: ir,
    "tirx": lambda: tirx,
    "relax": _relax,
    "tvm": lambda: PACKAGES["irloom.script.tvm"],
    "ir_module": lambda: ir.ir_module,
    "BasePyModule": _base_py_module,
}
_metadata = _module("..ir.relax.metadata")
_TVM_VALUES: dict[str, Load] = {
    "ir": partial(Package, "tvm.ir", {"load_json": _member(_metadata, "load_json")}),
    "target": partial(Package, "tvm.target", {"Target": lambda: tirx.target}),
    **{
        name: _member(_relax, name)
        for name in ("device", "cpu", "cuda", "rocm", "opencl", "metal", "vulkan")
    },
}
"""What scripts take from the rest of TVM, for attributes."""


class _Packages(dict[str, Any]):
    """Importable names. `tvm` means irloom, and a dialect is loaded when it is first imported."""

    def __getitem__(self, name: str) -> Any:
        return super().__getitem__(name)()


def _layout_package() -> Package:
    fragments = _module(".tirx.fragments")()
    homes = dict.fromkeys(tirx.layouts.__all__, tirx) | dict.fromkeys(dir(tirx.Axis), tirx.Axis)
    homes |= dict.fromkeys(fragments.LAYOUTS, fragments)
    return Package("tvm.tirx.layout", {k: partial(getattr, home, k) for k, home in homes.items()})


def _packages() -> _Packages:
    packages = _Packages(typing=lambda: Package("typing", {"TypeVar": lambda: TypeVar}))
    for root in ("irloom", "tvm"):
        script = partial(Package, f"{root}.script", _SCRIPT)
        top = {"dims": lambda: dims} if root == "irloom" else _TVM_VALUES
        packages[root] = partial(Package, root, {"script": script, **top})
        for prefix in (f"{root}.script", f"{root}.script.parser"):
            packages[prefix] = script
            packages.update({f"{prefix}.{name}": _SCRIPT[name] for name in ("ir", "tirx", "relax")})
        packages[f"{root}.script.tirx.tile"] = _tile
    for name, load in list(packages.items()):
        packages[name.replace("irloom.script", "irloom.script.tvm")] = load
    with_modules = partial(Package, "tvm.relax", {"BasePyModule": _base_py_module})
    packages["tvm.relax"] = packages["tvm.relax.base_py_module"] = with_modules
    packages["tvm.tirx.layout"] = _layout_package
    return packages


PACKAGES: dict[str, Any] = _packages()
PREDEFINED: dict[str, Any] = {
    **dict.fromkeys(("I", "ir"), ir),
    **dict.fromkeys(("T", "tirx"), tirx),
    "Axis": tirx.Axis,  # TVM's prints use it, and have its import only as a comment.
    "TypeVar": TypeVar,
    "irloom": PACKAGES["irloom"],
    "tvm": PACKAGES["tvm"],
}


def _predefine_lazily(name: str, load: Load) -> None:
    def read() -> Any:
        value = PREDEFINED[name] = load()
        return value

    PREDEFINED[name] = Binding(read)


_predefine_lazily("R", _relax)
_predefine_lazily("relax", _relax)
_predefine_lazily("Tx", _tile)
_predefine_lazily("BasePyModule", _base_py_module)
