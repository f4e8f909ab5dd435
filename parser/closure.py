"""A function as the parser holds it: its syntax and the names that it closes over."""

from __future__ import annotations

import ast
import os
from collections.abc import Mapping, Sequence
from copy import copy
from functools import partial
from types import FunctionType
from typing import TYPE_CHECKING, Any

from ..ir.display.diagnostics import NOTHING, error
from ..ir.expr import describe
from ..ir.site import TextOrigin, current, here, span_of
from . import limits
from .assignment import refuse_reads_of_overwritten
from .base import Unwind
from .dialect import Dialect
from .evaluator import Evaluator
from .free_names import free_in_body, with_private_attributes
from .host import Host
from .parameters import assigned_parameters
from .pickling import body_values, signature_values
from .policy import TRUSTED, Policy
from .quoted import quoted_tree
from .scope import Scope
from .source import Definition, SourceUnavailableError, defined_in_class_body, locate
from .source.definition import as_written
from .source.names import PresentNames
from .text import parse_tree

if TYPE_CHECKING:
    from inspect import Signature


class Closure:
    """A `def` or `lambda`, written in text or recovered from a running function.

    `annotations` holds those that Python has evaluated. Calling a closure runs it as plain Python.
    """

    __slots__ = (
        "annotations", "defaults", "function", "in_class", "name", "origin", "policy", "private_to",
        "scope", "signature_scope", "tree",
    )  # fmt: skip
    is_interpreted = True

    def __init__(self, tree: Any, origin: TextOrigin, scope: Scope, policy: Policy) -> None:
        self.tree = tree
        self.name: str = getattr(tree, "name", "<lambda>")
        self.private_to = ""
        self.origin = origin
        self.scope = self.signature_scope = scope
        self.policy = policy
        self.annotations: Mapping[str, Any] = {}
        self.defaults: dict[str, Any] = {}
        self.in_class = False
        self.function: FunctionType | None = None

    @classmethod
    def of(cls, function: object, runs_later: bool = False) -> Closure:
        """The closure for what a decorator was given.

        If it `runs_later`, its body sees outer names as they are then, as a function's does.
        """
        if isinstance(function, Closure):
            return function
        function = as_written(getattr(function, "__func__", function))
        if not isinstance(function, FunctionType):
            raise error("bad-definition", f"expected a function, found {describe(function)}")
        found = _located(function)
        scope = Scope(None, found.names, found.lost)
        closure = cls(found.tree, TextOrigin(found.source), scope, TRUSTED)
        if found.signature_names is not found.names:
            closure.signature_scope = Scope(None, found.signature_names, found.lost)
        if runs_later:
            closure.scope = Scope(None, PresentNames(function, found.visible), found.lost)
            closure.signature_scope.parent = closure.scope
        if private_to := found.visible.private_to:
            closure.tree = with_private_attributes(found.tree, private_to)
            closure.private_to = private_to
        if "__wrapped__" in function.__dict__:
            closure.name = function.__name__
        closure.function = function
        closure.annotations = found.annotations
        closure.in_class = defined_in_class_body(function)
        if function.__defaults__ or function.__kwdefaults__:
            closure.set_defaults(function.__defaults__ or (), function.__kwdefaults__ or {})
        return closure

    def adapted(self, extra_vars: dict[str, Any], tracked: bool) -> Closure:
        """A copy that also sees `extra_vars`, and whose nodes have spans only if `tracked`."""
        closure = copy(self)
        closure.origin = TextOrigin(self.origin.source, tracked=tracked)
        closure.scope = Scope(self.scope, extra_vars)
        closure.signature_scope = Scope(self.signature_scope, extra_vars)
        return closure

    def __copy__(self) -> Closure:
        twin = object.__new__(Closure)
        for field in self.__slots__:
            setattr(twin, field, getattr(self, field))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        tree = self.tree
        return {
            "source": self.origin.source.excerpt_of(tree),
            "tracked": self.origin.tracked,
            # A lambda shares its lines with other code, so its tree is stored.
            "lambda": tree if isinstance(tree, ast.Lambda) else None,
            "policy": None if self.policy is TRUSTED else self.policy,
            "lost": self.scope.lost,
            "body": body_values(tree, self.scope),
            "signature": signature_values(tree, self.signature_scope, self.annotations),
            "plain": {
                f: getattr(self, f) for f in ("annotations", "defaults", "name", "private_to")
            },
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        tree = state["lambda"] or parse_tree(state["source"]).body[0]
        origin = TextOrigin(state["source"], tracked=state["tracked"])
        scope = Scope(None, state["body"], state["lost"])
        Closure.__init__(self, tree, origin, scope, state["policy"] or TRUSTED)
        self.signature_scope = Scope(None, state["signature"], state["lost"])
        for field, value in state["plain"].items():
            setattr(self, field, value)
        if self.private_to:
            self.tree = with_private_attributes(tree, self.private_to)

    def set_defaults(self, trailing: Sequence[Any], by_name: Mapping[str, Any]) -> None:
        arguments = self.tree.args
        names = [argument.arg for argument in arguments.posonlyargs + arguments.args]
        self.defaults = dict(zip(reversed(names), reversed(trailing), strict=False)) | dict(by_name)

    def annotation_head(self, argument: ast.arg) -> Any:
        """A parameter's annotation or, if that is an unevaluated call, what it calls; else None."""
        known = self.annotations.get(argument.arg, "")
        if not isinstance(known, str):
            return known
        if argument.annotation is None:
            return None
        evaluator = Evaluator(argument, self.origin, Scope(self.signature_scope), self.policy)
        evaluator.builder = None
        evaluator.use(Host(evaluator, self.name, {}))

        def head(syntax: Any) -> Any:
            if isinstance(syntax, ast.Constant) and isinstance(syntax.value, str):
                syntax = quoted_tree(evaluator, syntax.value)
            return evaluator.evaluate(syntax.func if isinstance(syntax, ast.Call) else syntax)

        return evaluator.attempt(head, argument.annotation)  # Parsing reports any error.

    @property
    def __signature__(self) -> Signature:
        from inspect import Parameter, Signature

        arguments = self.tree.args
        groups = (
            (arguments.posonlyargs, Parameter.POSITIONAL_ONLY),
            (arguments.args, Parameter.POSITIONAL_OR_KEYWORD),
            ([arguments.vararg], Parameter.VAR_POSITIONAL),
            (arguments.kwonlyargs, Parameter.KEYWORD_ONLY),
            ([arguments.kwarg], Parameter.VAR_KEYWORD),
        )
        return Signature(
            [
                Parameter(
                    argument.arg, kind, default=self.defaults.get(argument.arg, Parameter.empty)
                )
                for group, kind in groups
                for argument in group
                if argument is not None
            ]
        )

    def _arguments(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> dict[str, Any]:
        arguments = self.tree.args
        others = (
            arguments.posonlyargs or arguments.kwonlyargs or arguments.vararg or arguments.kwarg
        )
        if len(args) == len(arguments.args) and not kwargs and not others:
            return {
                argument.arg: value for argument, value in zip(arguments.args, args, strict=True)
            }
        bound = self.__signature__.bind(*args, **kwargs)
        bound.apply_defaults()
        return dict(bound.arguments)

    def run(
        self,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        dialect: Dialect | None = None,
        parent: Scope | None = None,
    ) -> Any:
        """Evaluate the body in `dialect`, or else as plain Python, and give what it returns."""
        if isinstance(self.tree, ast.AsyncFunctionDef):
            raise error("unsupported", f"`{self.name}` is `async`, so it cannot run while parsing")
        scope = Scope(parent or self.scope)
        scope.function = self.tree if dialect and parent is None else None
        arguments = self._arguments(args, kwargs)
        for name, use in assigned_parameters(self.tree).items() if dialect else ():
            arguments[name] = dialect.argument(name, arguments[name], use)  # type: ignore[union-attr]
        cursor = current()
        tracked = self.origin.tracked and (cursor is None or cursor.origin.tracked)
        origin = TextOrigin(self.origin.source, span_of(here()), tracked)
        evaluator = Evaluator(self.tree, origin, scope, self.policy)
        if evaluator.depth > limits.EXPANSION_DEPTH:
            message = f"calls of `{self.name}` are nested more than {limits.EXPANSION_DEPTH} deep"
            raise error("too-deep", message).help("recursion must end on a Python value")
        self.policy.repeat(self.tree)
        evaluator.use(dialect or Host(evaluator, self.name, {}))
        evaluator.expanding = True
        for name, value in arguments.items():
            evaluator.bind(name, value)
        result = evaluator.attempt(self._result, evaluator)
        evaluator.finish()
        if evaluator.overwritten and isinstance(cursor, Evaluator):
            refuse_reads_of_overwritten(evaluator, cursor)
        return result

    def _result(self, evaluator: Evaluator) -> Any:
        if isinstance(self.tree, ast.Lambda):
            return evaluator.evaluate(self.tree.body)
        try:
            evaluator.run(self.tree.body)
        except Unwind as leaving:
            return leaving.value
        return None

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        return self.run(args, kwargs)

    def __repr__(self) -> str:
        return f"<script function {self.name}>"


def _located(function: FunctionType) -> Definition:
    try:
        return locate(function)
    except SourceUnavailableError:
        if "__wrapped__" not in function.__dict__ or os.path.exists(function.__code__.co_filename):
            raise
    message = f"`{function.__name__}` is wrapped by a function whose source is not available"
    raise error("bad-definition", message).help("remove the decorator that adds the wrapper")


class Inline:
    """A function whose body is parsed at each call, as part of the function that calls it.

    Unless it is `hygienic`, its free names are looked up at the call.
    """

    __slots__ = ("_hygienic", "closure")
    is_interpreted = True

    def __init__(self, function: object, hygienic: bool = True) -> None:
        closure = self.closure = Closure.of(function, runs_later=True)
        self._hygienic = hygienic
        if closure.function is not None:  # It may call itself, whatever it is assigned to.
            closure.scope.parent = Scope(None, {closure.name: self})

    @property
    def __signature__(self) -> Signature:
        return self.closure.__signature__

    def outer_values(self) -> tuple[Any, ...]:
        """What the names that the body takes from outside hold now."""
        found = map(self.closure.scope.find, sorted(free_in_body(self.closure.tree)))
        return *found, *self.closure.defaults.values()

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else partial(self, instance)

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        caller, closure = current(), self.closure
        if not isinstance(caller, Evaluator) or caller.builder is None:
            message = f"`{closure.name}` is inline, so only a function being parsed can call it"
            raise error("misplaced", message)
        dialect: Dialect = caller.builder
        parent = None if self._hygienic else caller.scope
        statement = caller.statement
        alone = getattr(statement, "value", NOTHING) is caller.syntax
        alone &= not isinstance(statement, ast.AugAssign)
        return dialect.expand(
            closure.name, lambda: closure.run(args, kwargs, dialect, parent), alone
        )
