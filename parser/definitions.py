"""`def`, `lambda` and `class` in parsed code. Decorators are found by value and simply called."""

from __future__ import annotations

import ast
from operator import attrgetter
from typing import Any, TypeVar

from ..ir.display.diagnostics import error
from ..ir.foreign import in_session
from ..ir.module import IRModule
from ..ir.node import Node
from ..ir.site import Mark, Origin, TextOrigin
from ..ir.span import Source
from .assignment import assign_name
from .class_body import ClassBody
from .closure import Closure
from .evaluator import Evaluator, rule, unsupported
from .expressions import evaluate_all
from .free_names import bound_names
from .function import Declared
from .host import Host
from .module import is_function
from .policy import Policy
from .scope import Scope
from .template import Template
from .text import parse_tree
from .unpinning import LARGE_TEXT, unpin

_name_of = attrgetter("arg")


def _with_type_parameters(scope: Scope, syntax: ast.AST) -> Scope:
    listed = syntax.__dict__.get("type_params")  # Python 3.11 has none.
    return Scope(scope, {each.name: TypeVar(each.name) for each in listed}) if listed else scope


def _closure(evaluator: Evaluator, syntax: Any) -> Closure:
    arguments = syntax.args
    listed = arguments.posonlyargs + arguments.args + arguments.kwonlyargs
    if len(set(map(_name_of, listed))) < len(listed):  # `ast` leaves this to the compiler.
        evaluator.syntax = syntax
        raise error("syntax-error", "two parameters have the same name")
    scope = evaluator.scope
    in_class = evaluator.class_settings is not None and not isinstance(syntax, ast.Lambda)
    outer = scope.parent if in_class and scope.parent else scope
    closure = Closure(
        syntax, evaluator.origin, _with_type_parameters(outer, syntax), evaluator.policy
    )
    closure.in_class = in_class
    if in_class and evaluator.class_constants:
        # As in Python, only the signature sees the class's names, with the values they have now.
        known = {
            name: scope.names[name] for name in evaluator.class_constants if name in scope.names
        }
        closure.signature_scope = Scope(closure.scope, known)
    return closure


def _default(evaluator: Evaluator, syntax: ast.expr) -> Any:
    value = evaluator.evaluate(syntax)
    return evaluator.dialect.hold(value) if isinstance(value, Node) else value


def _evaluate_defaults(evaluator: Evaluator, closure: Closure) -> None:
    arguments = closure.tree.args
    if arguments.defaults or arguments.kw_defaults:
        named = zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
        closure.set_defaults(
            [_default(evaluator, default) for default in arguments.defaults],
            {argument.arg: _default(evaluator, default) for argument, default in named if default},
        )


@rule(ast.Lambda)
def _lambda(evaluator: Evaluator, syntax: ast.Lambda) -> Any:
    closure = _closure(evaluator, syntax)
    _evaluate_defaults(evaluator, closure)
    return closure


def _decorated(evaluator: Evaluator, syntax: Any, decorators: list[Any], value: object) -> Any:
    for written in syntax.decorator_list[::-1]:
        evaluator.syntax = written
        value = evaluator.dialect.call(decorators.pop(), [value], {})
    return value


@rule(ast.FunctionDef, ast.AsyncFunctionDef)
def _function(evaluator: Evaluator, syntax: ast.FunctionDef) -> None:
    if isinstance(syntax, ast.AsyncFunctionDef) and (
        evaluator.builder or not syntax.decorator_list
    ):
        unsupported(evaluator, syntax)
    closure = _closure(evaluator, syntax)
    decorators = evaluate_all(evaluator, syntax.decorator_list[:1])
    if decorators and getattr(decorators[0], "keeps_text", None) is True:
        evaluator.syntax = syntax  # The rest of the definition is not evaluated.
        value = decorators[0](closure)
    else:
        if len(syntax.decorator_list) > 1:
            decorators += evaluate_all(evaluator, syntax.decorator_list[1:])
        _evaluate_defaults(evaluator, closure)
        value = _decorated(evaluator, syntax, decorators, closure)
    if isinstance(value, Node):
        assign_name(evaluator, syntax, syntax.name, value)
    else:
        evaluator.scope.bind(syntax.name, value)


def host_evaluator(syntax: ast.AST, origin: TextOrigin, scope: Scope, policy: Policy) -> Evaluator:
    evaluator = Evaluator(syntax, origin, scope, policy)
    evaluator.builder = None
    evaluator.use(Host(evaluator, "", {}))
    return evaluator


@rule(ast.ClassDef)
def _class(evaluator: Evaluator, syntax: ast.ClassDef) -> None:
    if evaluator.builder is not None:
        unsupported(evaluator, syntax)
    evaluator.syntax = syntax
    if syntax.keywords:
        raise evaluator.dialect.unsupported("a class with keywords")
    decorators = evaluate_all(evaluator, syntax.decorator_list)
    bases = list(map(evaluator.evaluate, syntax.bases))
    scope = Scope(_with_type_parameters(evaluator.scope, syntax))
    inner = host_evaluator(syntax, evaluator.origin, scope, evaluator.policy)
    inner.class_settings = []
    for part in syntax.body:
        if not isinstance(part, (ast.FunctionDef, ast.Expr)):
            inner.class_constants.update(bound_names(part))
    inner.attempt(inner.run, syntax.body)
    del inner.dialect
    body = ClassBody(syntax, inner, scope.names, bases, inner.class_settings)
    if not decorators and any(isinstance(each, Declared) for each in scope.names.values()):
        evaluator.syntax = syntax
        raise evaluator.dialect.unsupported("a class that is not a module").help(
            "decorate it with `@I.ir_module`, or pass it in `extra_vars`"
        )
    value = _decorated(evaluator, syntax, decorators, body)
    inner.finish()
    evaluator.scope.bind(syntax.name, value)


@in_session
def parse_text(
    source: Source,
    outer: Scope,
    policy: Policy,
    tracked: bool = True,
    names: dict[str, Any] | None = None,
    tree: ast.Module | None = None,
) -> Any:
    """Run the top level of a text, and give its last definition. `names` gets what it binds.

    `tree` has the statements to run, if that is not all of them.
    """
    tree = tree or parse_tree(source)
    scope = Scope(outer, names)
    start = ast.Pass(lineno=1, col_offset=0, end_lineno=1, end_col_offset=1)
    evaluator = host_evaluator(start, TextOrigin(source, tracked=tracked), scope, policy)
    evaluator.attempt(evaluator.run, tree.body)
    del evaluator.dialect
    evaluator.finish()
    program = _outcome(tree, scope, Mark(start, evaluator.origin))
    if len(source.text) >= LARGE_TEXT:
        unpin(getattr(program, "ir_module", program), source)
    return program


def is_program(value: object) -> bool:
    return (
        isinstance(value, (IRModule, Template))
        or is_function(value)
        or hasattr(type(value), "ir_module")
    )


def _outcome(tree: ast.Module, scope: Scope, start: Mark) -> Any:
    """The text's one program. Others may come before it only if the text goes on to use them."""
    programs = [(name, each) for name, each in scope.names.items() if is_program(each)]
    if not programs:
        raise error("no-definition", "this text defines no function or module", at=start).help(
            "decorate one with `@T.prim_func`, `@R.function` or `@I.ir_module`"
        )
    if len(tree.body) > 1:
        _refuse_dropped(tree, programs, start._origin)
    return programs[-1][1]


def _place_of(program: object) -> Any:
    return program.span if isinstance(program, Template) else getattr(program, "ir_module", program)


def _refuse_dropped(tree: ast.Module, programs: list[tuple[str, Any]], origin: Origin) -> None:
    names = [name for name, _ in programs]
    written = [node for node in tree.body if getattr(node, "name", None) in names]
    if len(written) == len(names) == 1:
        return
    programs = [(name, _place_of(each)) for name, each in programs]
    places = [(node.name, Mark(node, origin)) for node in written]  # type: ignore[attr-defined]
    earlier = [entry for entry in places if entry[0] == names[-1]][:-1] + programs[:-1]
    reads = (node for node in ast.walk(tree) if isinstance(node, ast.Name))
    used = {node.id for node in reads if isinstance(node.ctx, ast.Load)}
    for name, place in earlier:
        if name not in used:
            problem = error("several-definitions", f"`{name}` would be dropped", at=place)
            problem.note("a text gives its last definition", at=programs[-1][1])
            raise problem.help("put them in one class under `@I.ir_module`")
