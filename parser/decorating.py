"""`decorate`, which is every language's decorator."""

from __future__ import annotations

from functools import lru_cache, partial
from typing import Any

from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.display.spelling import closest
from .class_body import ClassBody
from .classes import parse_class
from .closure import Closure
from .dialect import Dialect
from .function import Declared

_closest = lru_cache(maxsize=64)(closest)  # Each decorator asks about the same few options.


def decorate(dialect: type[Dialect], definition: object = None, /, **options: object) -> Any:
    """Parse a function or a class in `dialect`; without one, give a decorator that does.

    In a class body the result is a `Declared`, so that `ir_module` can parse it with the others.
    """
    check_options(dialect, options)
    if definition is None:
        return partial(decorate, dialect, **options)
    try:
        is_class = isinstance(definition, (type, ClassBody))
        if is_class and dialect.define_class is not Dialect.define_class:
            return parse_class(dialect, ClassBody.of(definition), options)
        declared = Declared(dialect, Closure.of(definition), options)
        return declared if declared.closure.in_class else declared.parse()
    except DiagnosticError as problem:
        raise problem.with_traceback(None) from None  # Our frames say nothing about the program.


def check_options(dialect: type[Dialect], options: dict[str, Any]) -> None:
    """A dialect that lists no options takes any, but for a misspelling of the shared one."""
    listed = dialect.option_names
    known = (*(listed or ()), "check_well_formed")
    for name in options:
        if name not in known and (listed is not None or _closest(name, known)):
            problem = error("unknown-keyword", f"{dialect.language} has no option `{name}`")
            raise problem.suggest(name, known)
