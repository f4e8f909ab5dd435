"""What `ir_module` gives for a subclass of TVM's `BasePyModule`."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .native import tvm


class ModuleFactory:
    """Calling it compiles the module. It has the attributes of `ir_module` too."""

    def __init__(self, module: Any, python: Mapping[str, Callable[..., Any]], cls: type) -> None:
        self.ir_module = module
        self.original_class = cls
        self.pyfunc_methods = list(python)
        self._python = python

    def __call__(self, device: Any = None, target: Any = None) -> Any:
        functions = tvm.IRModule(dict(self.ir_module.functions_items()))
        running = tvm.relax.BasePyModule(functions, device or tvm.cpu(), target)
        for name, function in self._python.items():
            running.add_python_function(name, function)
        return running

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self).get("ir_module"), name)
