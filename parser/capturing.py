"""For a dialect that captures ordinary functions as they are called, as `irloom.jit` does.

Such a dialect decides for itself when a body is parsed, and what an outer name means.
"""

from __future__ import annotations

import ast
from types import CodeType, FunctionType
from typing import Any, NamedTuple, Protocol

from ..ir.site import TextOrigin
from ..ir.span import Source, Span
from .closure import Closure
from .evaluator import Evaluator
from .free_names import bound_names, reads_in
from .policy import OPERATORS, Policy
from .scope import POISON, Scope
from .source.bytecode import family
from .source.identity import IdentityMap
from .source.names import carry_out_import
from .source.search import find_source
from .source.site import Site
from .walking import SCOPES, statements_in


class Written(NamedTuple):
    """`tree` is a `def` or a `lambda`. It is shared, and must not be changed."""

    tree: Any
    source: Source

    @property
    def body(self) -> list[ast.stmt]:
        body = self.tree.body
        return body if isinstance(body, list) else [ast.copy_location(ast.Return(body), body)]

    def __reduce__(self) -> tuple[Any, ...]:
        return Written, (self.tree, self.source.excerpt_of(self.tree))


KNOWN: IdentityMap[Written] = IdentityMap()
"""By code object. A jit function's text is found while its definition runs, and travels with it."""


def written(function: FunctionType) -> Written:
    """The function's own text, not that of one that it wraps. Raises `SourceUnavailableError`."""
    code = function.__code__
    if (known := KNOWN.get(code)) is not None:
        return known
    text, path = find_source(Site(code, function.__globals__, function), annotated=False)
    return KNOWN.put(code, Written(path[-1], text.source))


def global_names(code: CodeType) -> set[str]:
    """The names of globals and attributes in `code`, and in the code inside it."""
    return {name for inner in family(code) for name in inner.co_names}


class OuterNames(Protocol):
    def get(self, name: str, default: object) -> Any:
        """What a name that the function does not bind stands for. It is asked at each use."""


def parser_for(text: Written, outer: OuterNames, policy: Policy, caller: Span | None) -> Evaluator:
    """What a `Dialect` is made with. `caller` is the call that the function is inlined at.

    Give it the dialect with `use`. Then `attempt` an action that calls `run` with statements, and
    `finish` to raise what was reported.
    """
    scope = Scope(Scope(None, outer))
    return Evaluator(text.tree, TextOrigin(text.source, caller), scope, policy)
