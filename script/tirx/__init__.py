"""tirx, the language of kernels: `from irloom.script import tirx as T`."""

from typing import TYPE_CHECKING, Any

from ...ir.tirx import math
from ...ir.tirx.math import *
from .. import old_spellings
from ..meta import meta_var
from . import (
    axis,
    blocks,
    constructors,
    decorators,
    descriptions,
    dtypes,
    external,
    intrinsics,
    layouts,
    lazy,
    loops,
    memory,
    statements,
    warps,
)
from .blocks import *
from .constructors import *
from .decorators import *
from .descriptions import *
from .dtypes import *
from .external import *
from .intrinsics import *
from .layouts import *
from .loops import *
from .memory import *
from .statements import *
from .warps import *

__all__ = ["axis", "meta_var"]
__all__ += blocks.__all__
__all__ += constructors.__all__
__all__ += decorators.__all__
__all__ += descriptions.__all__
__all__ += dtypes.__all__
__all__ += external.__all__
__all__ += intrinsics.__all__
__all__ += layouts.__all__
__all__ += lazy.__all__
__all__ += loops.__all__
__all__ += math.__all__
__all__ += memory.__all__
__all__ += statements.__all__
__all__ += warps.__all__

_UNSUPPORTED = (
    *("ExecScope", "ScopeIdDef"),
    *("add_to_parent", "arg", "func_name", "func_ret"),
    *("CommReducer", "IterVar", "Reduce", "CallEffectKind", "call_kernel"),
    *("block_name_suffix_context", "register_script_namespace", "scalar_wrapper"),
    *("DtypeConstructor", "LetAnnotation", "LocalVectorAnnotation", "builder", "parser"),
)

if TYPE_CHECKING:
    from . import dtype_names
    from .dtype_names import *
    from .lazy import *

    __all__ += dtype_names.__all__
else:  # With a `__getattr__` in sight, type checkers would accept any misspelling.

    def __getattr__(name: str) -> Any:
        if name in lazy.__all__:
            return globals().setdefault(name, lazy.load(name))
        if constructor := dtypes.rare_dtype(name):
            return constructor
        raise old_spellings.missing("T", name, __all__, _UNSUPPORTED)
