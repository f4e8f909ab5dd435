"""Parsing one function in a dialect: first its signature, then its body, then its checks."""

from __future__ import annotations

import ast
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from ..ir.display.diagnostics import NOTHING, DiagnosticError, error
from ..ir.foreign import in_session
from .blocks import Block, Intercepted
from .closure import Closure
from .deferring import Deferred, resolved
from .dialect import Dialect
from .evaluator import Evaluator
from .free_names import free_in, parameters_of
from .module_scope import VERIFYING, ModuleScope, Unfinished
from .quoted import quoted_tree
from .reporting import call_error, narrow
from .scope import POISON, UNBOUND, Scope


class Declared:
    """A decorated function that is not parsed yet.

    `ir_module` parses those of its class together. In any other class, the first access does.
    `constants` fixes some parameters to Python values, and leaves them out of the signature.
    `types` takes the place of others' annotations.
    """

    __slots__ = ("_parsed", "closure", "constants", "dialect", "options", "types")

    def __init__(
        self,
        dialect: type[Dialect],
        closure: Closure,
        options: Mapping[str, Any],
        constants: Mapping[str, Any] | None = None,
        types: Mapping[str, Any] | None = None,
    ) -> None:
        self.dialect = dialect
        self.closure = closure
        self.options = options
        self.constants = constants or {}
        self.types = types or {}
        self._parsed: Any = None

    @property
    def __wrapped__(self) -> Any:
        """The Python function, through which `locate` finds the class."""
        return self.closure.function

    def adapted(self, extra_vars: dict[str, Any], tracked: bool) -> Declared:
        closure = self.closure.adapted(extra_vars, tracked)
        return Declared(self.dialect, closure, self.options, self.constants, self.types)

    @in_session
    def parse(self, on_start: Callable[[FunctionParse], None] | None = None) -> Any:
        parse = FunctionParse(self, self.closure.name)
        if on_start:
            on_start(parse)
        parse.declare()
        parse.define()
        parse.verify()
        parse.release()
        parse.evaluator.finish()
        return parse.result

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if self._parsed is None:
            try:
                self._parsed = self.parse()
            except DiagnosticError as problem:
                raise problem.with_traceback(None) from None
        return self._parsed


def _is_annotated(function: object) -> bool:
    return bool(getattr(function, "__annotate__", None) or getattr(function, "__annotations__", ()))


class FunctionParse(Unfinished):
    """The steps of parsing one function. Each records its errors, and none raises."""

    evaluator: Evaluator
    dialect: Dialect

    def __init__(self, declared: Declared, name: str, module: ModuleScope | None = None) -> None:
        self.declared = declared
        closure = self.closure = declared.closure
        self._module_names = {} if module is None else {module.name: module.reference}
        scope = Scope(self._within_module(closure.signature_scope), caches=True)
        evaluator = self.evaluator = Evaluator(closure.tree, closure.origin, scope, closure.policy)
        self.dialect = declared.dialect(
            evaluator, name, declared.options, module, evaluator.builder
        )
        evaluator.builder = self.dialect
        evaluator.use(self.dialect)
        self.dialect.defaults = closure.defaults
        self._parameters: dict[str, Any] = {}
        self._extra_parameters: list[Any] = []
        self._shadowing: set[str] = set()  # Parameters that have the name of something outside.
        self._started = False
        kinds = ast.FunctionDef, *self.dialect.intercepts
        self._is_definable = type(closure.tree) in kinds and type(closure.tree) is not ast.Lambda

    def _within_module(self, scope: Scope) -> Scope:
        return Scope(scope, self._module_names) if self._module_names else scope

    def declare(self) -> None:
        self.signature = self.evaluator.attempt(self._declare)
        self.broken_signature = self.evaluator.failures > 0

    def _declare(self) -> Any:
        evaluator, tree = self.evaluator, self.closure.tree
        if not self._is_definable:
            raise self.dialect.unsupported(
                "`lambda`" if isinstance(tree, ast.Lambda) else "`async def`"
            )
        evaluator.policy.revisit(tree)
        if hasattr(self.closure.function, "__wrapped__"):
            self._refuse_bare_wrapper(tree, self.closure.function)
        arguments = tree.args
        listed = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
        if ast.arguments in self.dialect.intercepts:
            self.dialect.syntax(Intercepted(evaluator, arguments))
        constants = self.declared.constants
        if constants:
            for name, value in constants.items():
                evaluator.bind(name, value)
            listed = [argument for argument in listed if argument.arg not in constants]
        late = evaluator.late_parameters
        for argument in listed:
            if isinstance(argument.annotation, (ast.Attribute, ast.Name)):  # Perhaps a scalar.
                late[argument.arg] = partial(self._parameter, argument)
        if late or self.closure.annotations:
            self._find_shadowing(tree)
        declared_early = set(late)
        for argument in listed:
            if argument.arg in late or argument.arg not in declared_early:
                self._parameter(argument)
        for starred in arguments.vararg, arguments.kwarg:
            if starred and starred.arg not in constants:
                self._starred(starred)
        returns = NOTHING if tree.returns is None else self._returns(tree)
        evaluator.syntax = tree
        parameters = []
        for argument in listed:
            if argument.arg in self._parameters:
                parameters.append(self._parameters[argument.arg])
        return self.dialect.declare(parameters + self._extra_parameters, returns)

    def _find_shadowing(self, tree: ast.FunctionDef) -> None:
        outer, builtins = self.closure.signature_scope, self.evaluator.policy.builtins
        for argument in (*tree.args.posonlyargs, *tree.args.args, *tree.args.kwonlyargs):
            name = argument.arg
            if outer.find(name) is not UNBOUND or name in outer.lost or name in builtins:
                self._shadowing.add(name)

    def _starred(self, argument: ast.arg) -> None:
        """Declare `*args` or `**kwargs`. In a template, each starred argument is a parameter."""
        evaluator, name = self.evaluator, argument.arg
        evaluator.syntax = argument
        if name in self.declared.types:
            listed = enumerate(self.declared.types[name])
            members = tuple(self.dialect.parameter(f"{name}_{k}", ty) for k, ty in listed)
            self._extra_parameters += members
            evaluator.bind(name, members)
        elif ast.arguments in self.dialect.intercepts:
            self._parameter(argument)
            self._extra_parameters += [self._parameters[name]] if name in self._parameters else []
        else:
            evaluator.report(self.dialect.unsupported("a starred parameter"))
            evaluator.scope.bind(name, POISON)

    def _refuse_bare_wrapper(self, tree: ast.FunctionDef, wrapper: Any) -> None:
        """A wrapper is parsed in place of what it wraps, so it needs a signature of its own."""
        wrapped = wrapper.__wrapped__
        annotated = any(each.annotation for each in parameters_of(tree))
        if tree.args.vararg or tree.args.kwarg or (_is_annotated(wrapped) and not annotated):
            self._started = True  # The body would only report its parameters as undefined.
            message = f"`{tree.name}` wraps `{self.closure.name}` and has no signature of its own"
            raise error("bad-definition", message).help(
                "a wrapper is parsed in place of what it wraps: name and annotate its parameters, "
                "or remove the decorator that adds it"
            )

    def _is_shadowed(self, name: str, syntax: ast.expr) -> bool:
        """Whether an annotation names a parameter, which Python took for an outer name."""
        shadowing = self._shadowing & free_in([syntax]) - {name}
        for each in sorted(shadowing):
            if declare := self.evaluator.late_parameters.get(each):
                declare()
        return bool(shadowing)

    def _annotation(self, name: str, syntax: ast.expr | None) -> Any:
        if syntax is None:
            return NOTHING
        evaluator, known = self.evaluator, self.closure.annotations
        is_shadowed = self._shadowing and self._is_shadowed(name, syntax)
        evaluator.syntax = syntax
        if name in known and not is_shadowed:
            value = self._reused(known[name], syntax)
        else:
            value = evaluator.rules[type(syntax)](evaluator, syntax)
        if isinstance(value, str):
            evaluator.syntax = syntax
            value = evaluator.evaluate(quoted_tree(evaluator, value))
        return value

    def _reused(self, value: object, syntax: ast.expr) -> Any:
        try:
            return resolved(value)
        except TypeError:
            if isinstance(value, Deferred) and isinstance(syntax, ast.Call):
                call = value.function, value.args, value.kwargs
                if mismatch := call_error(*call, syntax, self.evaluator.origin):
                    raise mismatch from None
            raise

    def _returns(self, tree: ast.FunctionDef) -> Any:
        try:
            return self._annotation("return", tree.returns)
        except Exception as failure:
            self.evaluator.report(failure)
            return NOTHING

    def _parameter(self, argument: ast.arg) -> None:
        evaluator, name = self.evaluator, argument.arg
        evaluator.late_parameters.pop(name, None)
        around = evaluator.syntax
        annotation = NOTHING
        try:
            types = self.declared.types
            annotation = (
                types[name] if name in types else self._annotation(name, argument.annotation)
            )
            evaluator.syntax = argument
            has_default = name in self.closure.defaults and name not in types
            if has_default and ast.arguments not in self.dialect.intercepts:
                raise self.dialect.unsupported("a default value")
            value = self._parameters[name] = self.dialect.parameter(name, annotation)
        except Exception as failure:
            if isinstance(failure, DiagnosticError) and argument.annotation:
                written = ast.walk(argument.annotation)
                constants = [(n, n.value) for n in written if isinstance(n, ast.Constant)]
                narrow(failure, evaluator.origin, [(argument.annotation, annotation), *constants])
            evaluator.report(failure)
            value = POISON
        evaluator.scope.bind(name, value)
        evaluator.syntax = around

    def define(self) -> None:
        evaluator, closure = self.evaluator, self.closure
        if self._started or evaluator.stopped or not self._is_definable:
            return
        self._started = True
        if closure.signature_scope is not closure.scope:
            evaluator.scope.parent = self._within_module(closure.scope)
            evaluator.scope.forget_outer_names()
        evaluator.syntax = closure.tree
        body = Block(evaluator, closure.tree, closure.tree.body)
        self.result = evaluator.attempt(self.dialect.define, body)

    def verify(self) -> None:
        evaluator = self.evaluator
        wanted = VERIFYING.get() and self.declared.options.get("check_well_formed", True)
        if wanted and self.result is not None:
            evaluator.attempt(self._verify)

    def _verify(self) -> None:
        evaluator = self.evaluator
        independent = self.dialect.independent_codes
        if evaluator.failures and not independent:
            return
        diagnostics: list[Any] = []
        for each in self.dialect.verify(self.result):
            diagnostics += getattr(each, "diagnostics", [each])
        if evaluator.failures:
            evaluator.diagnostics += [each for each in diagnostics if each.code in independent]
        elif diagnostics:
            raise DiagnosticError(diagnostics)

    def release(self) -> None:
        """Break the cycle with the dialect, so that what the function captured is freed now."""
        self.evaluator.builder = None
        del self.evaluator.dialect
