"""Tests that Python would decide by the identity of a node, where its value is what matters."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any

from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.expr import Expr, FloatImm, IntImm, Var, describe
from ..ir.listener import RUNNING_HELPERS
from ..ir.node import Node
from ..ir.site import is_own_module
from ..ir.traversal import pre_order
from ..ir.types import PrimType
from .helper_code import is_storing_a_key, tested_parameters

_PYTHON_CLASSES = {"bool": bool, "int": int, "uint": int, "float": float}
_TAKING_A_KEY = frozenset(
    {"__contains__", "__getitem__", "add", "discard", "get", "pop", "remove", "setdefault"}
)


def is_run_time_number(value: object) -> bool:
    is_number = isinstance(value, Expr) and type(value.ty) is PrimType
    return is_number and not isinstance(value, IntImm | FloatImm)


def holds_node(value: object) -> bool:
    """Whether `value` is a node, or a tuple or a list with one in it."""
    if not isinstance(value, tuple | list):
        return isinstance(value, Node)
    parts = pre_order(value, lambda item: item if isinstance(item, tuple | list) else ())
    return any(isinstance(part, Node) for part in parts)


def _numbers_in(value: object) -> list[Any]:
    if isinstance(value, tuple):
        return [number for member in value for number in _numbers_in(member)]
    return [value] if is_run_time_number(value) else []


def undecidable(value: object, test: str) -> DiagnosticError:
    message = f"Python decides {test} now, but {describe(value)} is known only at run time"
    return error("run-time-value", message).about(value)


def identical(left: object, right: object) -> bool:
    """`left is right`. Two variables can be told apart, but not two values."""
    for one, other in () if left is right else ((left, right), (right, left)):
        is_number = isinstance(other, int | float) or is_run_time_number(other)
        if is_run_time_number(one) and is_number and not type(one) is type(other) is Var:
            raise undecidable(one, "`is`").help("compare with `==`, or test it: `if flag:`")
    return left is right


def as_key(container: object, key: object) -> Any:
    """What to look up in a Python container. A run-time value is refused, unless it is a key."""
    if not isinstance(container, dict | set | frozenset):
        return key.__index__() if isinstance(key, Expr) and hasattr(container, "__len__") else key
    if isinstance(key, tuple | Expr | int | float) and key not in container:
        keys = container if len(container) < 1000 else ()
        for number in (number for each in (key, *keys) for number in _numbers_in(each)):
            raise undecidable(number, "which key matches").help(
                "choose with `if` or a conditional expression, or index a buffer"
            )
    return key


def check_members(members: Sequence[Any], are_keys: bool = False) -> None:
    """Refuse run-time numbers in a set or as dict keys, since two of them may turn out equal.

    A variable is allowed as a key, where it stands for itself and not for its value.
    """
    for number in (number for member in members for number in _numbers_in(member)):
        if len(members) > 1 and not (are_keys and isinstance(number, Var)):
            raise undecidable(number, "which members are equal").help("use a tuple or a list")


def checked_method(owner: Any, name: str, method: Any) -> Any:
    if name not in _TAKING_A_KEY or not isinstance(owner, dict | set | frozenset):
        return method
    return lambda *args: method(*[as_key(owner, key) for key in args[:1]], *args[1:])


def check_hashing(value: Node, keys: dict[int, Node], home: str) -> None:
    """Refuse a helper's look-up of a run-time number in a dict or a set.

    A helper may store under a variable and look that variable up again: `keys` has those stored so
    far. Code in the package `home`, which defines the language, is not checked.
    """
    frame = sys._getframe(3)
    module = frame.f_globals.get("__name__", "")
    if is_own_module(module) or not is_run_time_number(value) or id(value) in keys:
        return
    if isinstance(value, Var) and is_storing_a_key(frame):
        keys[id(value)] = value
    elif home == "irloom" or module.partition(".")[0] != home:
        raise undecidable(value, "which key matches").help(
            "make the helper `@T.inline`, and choose with `if`"
        )


def call_checked(
    callee: Any, args: Sequence[Any], kwargs: Mapping[str, Any], is_python: Callable[[Any], bool]
) -> Any:
    """Call Python code. `is_python` says if a run-time value is a plain number in Python."""
    if type(callee) is FunctionType:
        code = callee.__code__
        if any(map(is_run_time_number, (*args, *kwargs.values()))):
            given = dict(zip(code.co_varnames[: code.co_argcount], args, strict=False), **kwargs)
            for name, test in tested_parameters(code).items():
                if is_python(given.get(name)):
                    problem = undecidable(given[name], f"`{name} {test}` in `{callee.__name__}`")
                    raise problem.help("to keep a number in Python, assign `T.meta_var(...)`")
    elif callee is set or callee is frozenset:
        args = [list(each) for each in args]
        check_members(args[0] if args else ())
    elif callee is type and len(args) == 1 and is_run_time_number(args[0]):
        raise undecidable(args[0], "its type").help("use `.dtype`")
    elif callee is isinstance and len(args) == 2:
        return is_instance(*args)
    RUNNING_HELPERS.append(None)
    try:
        return callee(*args, **kwargs)
    finally:
        RUNNING_HELPERS.pop()


def is_instance(value: Any, classes: Any) -> bool:
    """`isinstance`, for which a constant is a Python number."""
    if isinstance(value, classes):
        return True
    ty = value.ty if isinstance(value, Expr) else None
    if type(ty) is not PrimType or ty.lanes != 1:
        return False
    stand_in = _PYTHON_CLASSES.get(ty.kind, object)
    if is_run_time_number(value) and issubclass(stand_in, classes):
        raise undecidable(value, "`isinstance`").help(
            "to ask whether it is known only at run time, test for `irloom.ir.Expr`"
        )
    return issubclass(stand_in, classes)
