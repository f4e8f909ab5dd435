"""Control flow and the simple statements. A test on a Python value is decided while parsing."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from ..ir.display.diagnostics import DiagnosticError, error
from ..ir.node import Node
from .base import Unwind
from .blocks import Block, conclude
from .conditions import later
from .dialect import Dialect
from .evaluator import Evaluator, rule, unsupported
from .expressions import call_with
from .free_names import bound_names
from .loops import OpenLoop
from .reporting import blaming, narrow
from .scope import POISON, Binding, Poisoned


def _elif(statement: ast.If) -> ast.If | None:
    rest = statement.orelse
    return rest[0] if len(rest) == 1 and isinstance(rest[0], ast.If) else None


def _test(evaluator: Evaluator, clause: ast.If) -> Any:
    """A run-time condition, or the truth of a Python one."""
    value = evaluator.evaluate(clause.test)
    evaluator.syntax = clause.test
    return value if isinstance(value, Node) else bool(value)


@rule(ast.If)
def _if(evaluator: Evaluator, statement: ast.If) -> None:
    clause = statement
    while not isinstance(condition := _test_or_abandon(evaluator, clause), Node):
        following = _elif(clause)
        if condition or following is None:
            evaluator.decided += 1
            try:
                evaluator.run(clause.body if condition else clause.orelse)
            finally:
                evaluator.decided -= 1
            return
        clause = following
    bodies: list[Block] = []
    tests: list[tuple[ast.AST, Any]] = []
    with blaming(evaluator.origin, tests):
        carried = evaluator.dialect.if_(_branches(evaluator, clause, condition, bodies, tests))
    conclude(evaluator, statement, bodies, carried)


def _test_or_abandon(evaluator: Evaluator, clause: ast.If) -> Any:
    try:
        condition = _test(evaluator, clause)
    except Exception as failure:
        # The test might have been a Python value that rules a branch out, so errors in the
        # branches are looked for only if it plainly reads a run-time value or an unknown one.
        names = (node.id for node in ast.walk(clause.test) if isinstance(node, ast.Name))
        entries = (evaluator.scope.find(name) for name in names)
        dynamic = isinstance(failure, Poisoned) or any(map(_is_run_time, entries))
        evaluator.report(failure)
        if dynamic:
            _check_branches(evaluator, clause)
        raise Poisoned from None
    evaluator.syntax = clause
    return condition


def _is_run_time(entry: object) -> bool:
    if type(entry) is Binding:
        return entry is POISON or entry.target is not None
    return isinstance(entry, Node)


def _check_branches(evaluator: Evaluator, clause: ast.If) -> None:
    Block(evaluator, clause, clause.body).check()
    while (following := _elif(clause)) is not None:
        clause, condition = following, None
        try:
            condition = _test(evaluator, clause)
        except Exception as failure:
            evaluator.report(failure)
        if condition is not False:
            Block(evaluator, clause, clause.body).check()
        if condition is True:
            return
    Block(evaluator, clause, clause.orelse).check()


def _branches(
    evaluator: Evaluator, clause: ast.If, condition: object, bodies: list[Block], tests: list[Any]
) -> Iterator[tuple[Any, Block]]:
    while True:
        if condition is not False:
            tests.append((clause.test, condition))
            bodies.append(Block(evaluator, clause, clause.body))
            yield (None if condition is True else condition), bodies[-1]
        following = _elif(clause)
        if condition is True or not clause.orelse:
            return
        if following is None:
            bodies.append(Block(evaluator, clause, clause.orelse))
            yield None, bodies[-1]
            return
        clause = following
        try:
            condition = evaluator.watch.during(partial(_test_or_abandon, evaluator, clause), False)
        except Poisoned:
            return


def _iterable(evaluator: Evaluator, syntax: ast.expr) -> Any:
    if not isinstance(syntax, ast.Call):
        return evaluator.evaluate(syntax)
    callee = evaluator.rules[type(syntax.func)](evaluator, syntax.func)
    is_range = callee is evaluator.policy.builtins["range"]
    return call_with(evaluator, syntax, evaluator.dialect.range if is_range else callee)


@rule(ast.For, ast.While)
def _loop(evaluator: Evaluator, statement: ast.For | ast.While) -> None:
    body = Block(evaluator, statement, statement.body, getattr(statement, "target", None))
    failures = evaluator.failures
    operands: list[tuple[ast.AST, Any]] = []
    evaluator.loops.append(OpenLoop(statement, evaluator.scope.depth))
    try:
        evaluator.syntax = statement
        if statement.orelse:
            raise evaluator.dialect.unsupported("`else` on a loop").help(
                "set a flag before `break`, and test it after the loop"
            )
        if isinstance(statement, ast.For):
            iterable = _iterable(evaluator, statement.iter)
            evaluator.syntax = statement
            operands.append((statement.iter, iterable))
            carried = evaluator.dialect.for_(iterable, body)
        else:
            test = later(evaluator, statement.test, operands, repeats=True)
            carried = evaluator.dialect.while_(test, body)
    except Exception as failure:
        if isinstance(failure, DiagnosticError):
            narrow(failure, evaluator.origin, operands)
        evaluator.report(failure, follows_on=evaluator.failures > failures)
        body.check()
        raise Poisoned from None
    finally:
        evaluator.loops.pop()
    conclude(evaluator, statement, (body,), carried)


@rule(ast.With)
def _with(evaluator: Evaluator, statement: ast.With) -> None:
    item, *rest = statement.items
    block: Sequence[ast.stmt] = statement.body
    if rest:
        block = [ast.copy_location(ast.With(rest, statement.body), statement)]
    body = Block(evaluator, statement, block, item.optional_vars)
    failures = evaluator.failures
    context = None
    try:
        context = evaluator.rules[type(item.context_expr)](evaluator, item.context_expr)
        evaluator.syntax = statement
        carried = evaluator.dialect.with_(context, body)
    except Exception as failure:
        if isinstance(failure, DiagnosticError):
            narrow(failure, evaluator.origin, [(item.context_expr, context)])
        evaluator.report(failure, follows_on=evaluator.failures > failures)
        known = len(evaluator.diagnostics)
        body.check()
        # The `with` failed, so its statements would wrongly be reported as misplaced.
        found = evaluator.diagnostics[known:]
        evaluator.diagnostics[known:] = [each for each in found if each.code != "misplaced"]
        raise Poisoned from None
    conclude(evaluator, statement, (body,), carried)
    if body.has_ended and body.runs_once:
        raise Unwind("end")


@rule(ast.Break, ast.Continue)
def _jump(evaluator: Evaluator, statement: ast.stmt) -> None:
    evaluator.syntax = statement
    keyword = "break" if isinstance(statement, ast.Break) else "continue"
    if not evaluator.loops:
        raise error("misplaced", f"`{keyword}` is not inside a loop")
    evaluator.dialect.jump(keyword)


@rule(ast.Return)
def _return(evaluator: Evaluator, statement: ast.Return) -> None:
    value = statement.value and evaluator.evaluate(statement.value)
    evaluator.syntax = statement
    if evaluator.expanding:
        if evaluator.scope.depth:
            message = "an inline function cannot return from inside a run-time block"
            raise error("unsupported", message).help(
                "assign the result to a variable, and return that at the end"
            )
        raise Unwind("return", value)
    try:
        evaluator.dialect.return_(value)
    except DiagnosticError as problem:
        narrow(problem, evaluator.origin, [(statement.value or statement, value)])
        raise
    _end_if_decided(evaluator)


def _end_if_decided(evaluator: Evaluator) -> None:
    """After `if N == 0: return`, Python would not reach the rest, so it is not parsed."""
    if evaluator.decided and evaluator.dialect.scopes_blocks:
        raise Unwind("end")


@rule(ast.Assert)
def _assert(evaluator: Evaluator, statement: ast.Assert) -> None:
    condition = evaluator.evaluate(statement.test)
    message = statement.msg and evaluator.evaluate(statement.msg)
    evaluator.syntax = statement
    operands = [(statement.test, condition), (statement.msg or statement, message)]
    with blaming(evaluator.origin, operands):
        evaluator.dialect.assert_(condition, message)


@rule(ast.Raise)
def _raise(evaluator: Evaluator, statement: ast.Raise) -> None:
    # Where there is no `raise`, errors in its operand would be beside the point.
    takes_it = type(evaluator.dialect).raise_ is not Dialect.raise_
    if statement.exc is None or statement.cause is not None or not takes_it:
        unsupported(evaluator, statement)
    exception = evaluator.evaluate(statement.exc)
    evaluator.syntax = statement
    with blaming(evaluator.origin, [(statement.exc, exception)]):
        evaluator.dialect.raise_(exception)
    if not evaluator.expanding:
        _end_if_decided(evaluator)


@rule(ast.Expr)
def _expression(evaluator: Evaluator, statement: ast.Expr) -> None:
    source = statement.value
    value = evaluator.rules[type(source)](evaluator, source)
    if value is not None and value is not ... and type(value) is not str:
        evaluator.syntax = statement
        evaluator.dialect.discard(value)


@rule(ast.Pass)
def _pass(evaluator: Evaluator, statement: ast.Pass) -> None:
    """Leaves nothing."""


@rule(ast.Nonlocal)
def _nonlocal(evaluator: Evaluator, statement: ast.Nonlocal) -> None:
    evaluator.syntax = statement
    evaluator.scope.shared += tuple(statement.names)
    if not evaluator.dialect.scopes_blocks:
        raise evaluator.dialect.unsupported("`nonlocal`").help("use an inline function")
    body = getattr(evaluator.definition, "body", ())
    assigned = {name for part in body for name in bound_names(part)}
    for name in filter(assigned.__contains__, statement.names):  # A mere read needs no `nonlocal`.
        entry = evaluator.scope.find(name)
        if type(entry) is not Binding or entry.target is None or name in evaluator.scope.depths:
            raise evaluator.dialect.unsupported(
                f"`nonlocal` for `{name}`, which is not a variable,"
            )


@rule(ast.Import, ast.ImportFrom)
def _import(evaluator: Evaluator, statement: ast.Import | ast.ImportFrom) -> None:
    policy, scope = evaluator.policy, evaluator.scope
    for alias in statement.names:
        evaluator.syntax = statement
        if isinstance(statement, ast.Import):
            module = policy.module(alias.name)
            root = alias.name.partition(".")[0]
            scope.bind(alias.asname or root, module if alias.asname else policy.module(root))
        elif statement.level or statement.module is None or alias.name == "*":
            raise evaluator.dialect.unsupported("a relative or `*` import")
        elif statement.module != "__future__":
            module = policy.module(statement.module)
            evaluator.syntax = alias
            try:
                member = policy.attribute(module, alias.name)
            except AttributeError as missing:
                if hasattr(missing, "problem"):
                    raise
                member = policy.module(f"{statement.module}.{alias.name}")
            scope.bind(alias.asname or alias.name, member)
