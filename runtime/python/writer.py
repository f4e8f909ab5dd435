"""Writes the core's statements as Python functions, and compiles them."""

from __future__ import annotations

import ast
import keyword
import linecache
import re
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from ...ir.site import Place, span_of
from ...ir.span import Source
from ...ir.tasks import Task, run
from ..arguments import binder
from ..core import nodes as core
from ..core.nodes import Block, Entry, Function, Local, Memory, Program
from . import storage, timeouts
from .expressions import LOAD, STORE, Terms

_MOST_LOOPS, _DEEPEST = 16, 48
"""CPython nests at most 20 loops in a function, and its compiler recurses on other statements.
What lies deeper becomes a closure, which returns one of the signals below, or None."""
_BREAK, _CONTINUE, _RETURN = 1, 2, 3


def compile_program(
    program: Program, timeout: float | None = None
) -> dict[str, Callable[..., Any]]:
    functions: dict[str, Callable[..., Any]] = {}
    for name, function in program.functions.items():
        if timeout is not None:
            timeouts.add_checks(function, timeout)
        functions[name] = compile_function(function, functions)
    entries = {
        name: _entry(entry, functions[entry.function.name])
        for name, entry in program.entries.items()
    }
    if timeout is None:
        return entries
    return {name: timeouts.limited(entry, timeout) for name, entry in entries.items()}


def compile_function(
    function: Function, functions: dict[str, Callable[..., Any]]
) -> Callable[..., Any]:
    """A Python function of the core's parameters. It looks its callees up in `functions`."""
    return _Writer(function, functions).compiled()


def _entry(entry: Entry, function: Callable[..., Any]) -> Callable[..., Any]:
    bind = binder(entry)
    memories = [(k, p.ty) for k, p in enumerate(entry.function.params) if isinstance(p, Memory)]

    def call(*args: object, **kwargs: object) -> Any:
        values = bind(*args, **kwargs)
        for position, ty in memories:
            values[position] = storage.from_array(values[position], ty)
        return function(*values)

    return call


def _listed_name(source: Source) -> str:
    """A file name under which `pdb` and tracebacks find the text, even if no file holds it."""
    name = source.name
    if name.startswith("<") and name.endswith(">") and not linecache.getlines(name):
        # Many texts are called "<str>". The entry lasts as long as the text does.
        name = f"{name[:-1]} {id(source):x}>"
        if name not in linecache.cache:
            lines = [f"{line}\n" for line in source.text.removesuffix("\n").split("\n")]
            linecache.cache[name] = len(source.text), None, lines, name
            weakref.finalize(source, linecache.cache.pop, name, None)
    return name


class _Frame:
    """One Python function: the kernel, or a closure that holds a deep part of it."""

    def __init__(self, is_closure: bool) -> None:
        self.is_closure = is_closure
        self.loops = 0
        self.depth = 0
        self.assigned: dict[str, None] = {}
        self.signals: set[int] = set()


class _Writer(Terms):
    def __init__(self, function: Function, functions: dict[str, Callable[..., Any]]) -> None:
        super().__init__()
        self.function = function
        self.functions = functions
        self.source = span_of(function.at).source_name
        self.title = _identifier(function.name.partition(".")[0])
        self.names: dict[Local | Memory, str] = {}
        self.uses: dict[str, int] = {}
        self.frame = _Frame(False)
        self.closures: list[ast.stmt] = []
        self.shared: dict[str, None] = {}
        self.place: Place | None = None
        self.move(function.at)

    def move(self, place: Place) -> None:
        """Give new syntax this position; for text from another file, that of its expansion."""
        if place is self.place:
            return
        self.place, span, source = place, span_of(place), self.source
        while span.source_name.name != source.name:
            span = span.caller or span_of(self.function.at)
        start, end = span.column - 1, span.end_column - 1
        if span.end_line > span.line:  # CPython would show, and step through, every line.
            end = max(len(source.line(span.line)), start)
        if not source.text.isascii():
            line = source.line(span.line)
            start, end = (len(line[:column].encode(errors="replace")) for column in (start, end))
        self.at = {
            "lineno": span.line,
            "end_lineno": span.line,
            "col_offset": start,
            "end_col_offset": max(start, end),
        }

    def name_of(self, variable: Local | Memory) -> str:
        name = self.names.get(variable)
        if name is None:
            name = _identifier(variable.name)
            count = self.uses[name] = self.uses.get(name, -1) + 1
            name = self.names[variable] = f"{name}__{count}" if count else name
        return name

    def target(self, variable: Local | Memory | str) -> ast.Name:
        name = variable if isinstance(variable, str) else self.name_of(variable)
        self.frame.assigned[name] = None
        return ast.Name(name, STORE, **self.at)

    def assign(self, variable: Local | Memory | str, value: ast.expr) -> ast.stmt:
        return ast.Assign([self.target(variable)], value, **self.at)

    def define(self, name: str, params: list[str], body: list[ast.stmt]) -> ast.stmt:
        arguments = ast.arguments(
            [], [ast.arg(p, **self.at) for p in params], None, [], [], None, []
        )
        return ast.FunctionDef(name=name, args=arguments, body=body, decorator_list=[], **self.at)

    def compiled(self) -> Callable[..., Any]:
        function = self.function
        params = [self.name_of(param) for param in function.params]
        body = run(self.block(function.body))
        self.move(function.at)
        cells = [self.target(name) for name in self.shared if name not in params]
        if cells:
            self.closures.insert(0, ast.Assign(list(cells), self.literal(None), **self.at))
        module = ast.Module([self.define(self.title, params, self.closures + body)], [])
        defined: dict[str, Callable[..., Any]] = {}
        code = compile(module, _listed_name(self.source), "exec", dont_inherit=True)
        exec(code, self.globals, defined)
        return defined[self.title]

    def block(self, block: Block) -> Task[list[ast.stmt]]:
        frame = self.frame
        if frame.loops >= _MOST_LOOPS or frame.depth >= _DEEPEST:
            return (yield self.closure(block))  # type: ignore[no-any-return]
        frame.depth += 1
        written: list[ast.stmt] = []
        for statement in block:
            self.move(statement.at)
            result = _RULES[type(statement)](self, statement)
            written.append(result if isinstance(result, ast.stmt) else (yield result))
        frame.depth -= 1
        return written or [ast.Pass(**self.at)]

    def closure(self, block: Block) -> Task[list[ast.stmt]]:
        outer, at = self.frame, self.at
        self.frame = inner = _Frame(True)
        body = yield self.block(block)
        self.frame, self.at, self.place = outer, at, None
        if inner.assigned:
            body.insert(0, ast.Nonlocal(list(inner.assigned), **at))
        self.shared |= inner.assigned
        name = f"{self.title}__part{len(self.closures)}"
        self.closures.append(self.define(name, [], body))
        written = [self.assign("__signal", ast.Call(self.read(name), [], [], **at))]
        for signal in sorted(inner.signals):
            test = ast.Compare(self.read("__signal"), [ast.Eq()], [self.literal(signal)], **at)
            written.append(ast.If(test, [self.jump(signal)], [], **at))
        return written

    def jump(self, signal: int) -> ast.stmt:
        frame = self.frame
        if signal != _RETURN and frame.loops:
            return ast.Break(**self.at) if signal == _BREAK else ast.Continue(**self.at)
        if not frame.is_closure:
            return ast.Return(self.read("__result"), **self.at)
        frame.signals.add(signal)
        return ast.Return(self.literal(signal), **self.at)

    def return_(self, statement: core.Return) -> ast.stmt:
        values = [self.term(value) for value in statement.values] or [self.literal(None)]
        result = values[0] if len(values) == 1 else ast.Tuple(values, LOAD, **self.at)
        if not self.frame.is_closure:
            return ast.Return(result, **self.at)
        steps = [self.assign("__result", result), self.jump(_RETURN)]
        return ast.If(self.literal(True), steps, [], **self.at)

    def store(self, statement: core.Store) -> ast.stmt:
        memory, index = self.read(self.name_of(statement.memory)), self.term(statement.index)
        element = ast.Subscript(memory, index, STORE, **self.at)
        return ast.Assign([element], self.stored(statement.value), **self.at)

    def guard(self, guard: core.Guard) -> ast.stmt:
        failed = ast.UnaryOp(ast.Not(), self.term(guard.condition), **self.at)
        problem = self.call(guard.fail, *map(self.term, guard.values))  # type: ignore[arg-type]
        return ast.If(failed, [ast.Raise(problem, None, **self.at)], [], **self.at)

    def allocate(self, statement: core.Allocate) -> ast.stmt:
        allocator = storage.allocator(statement.memory.ty, statement.fail)
        return self.assign(statement.memory, self.call(allocator, self.term(statement.count)))

    def view(self, statement: core.View) -> ast.stmt:
        base, offset = self.read(self.name_of(statement.base)), self.term(statement.offset)
        viewer = storage.viewer(statement.memory.ty)
        return self.assign(statement.memory, self.call(viewer, base, offset))

    def repeated(self, body: Block) -> Task[list[ast.stmt]]:
        self.frame.loops += 1
        written = yield from self.block(body)
        self.frame.loops -= 1
        return written

    def loop(self, loop: core.Loop) -> Task[ast.stmt]:
        at, target = self.at, self.target(loop.var)
        if type(loop.start) is core.Const and type(loop.stop) is core.Const:
            values: ast.expr = self.known(range(loop.start.value, loop.stop.value))
        else:
            values = self.call(range, self.term(loop.start), self.term(loop.stop))
        return ast.For(target, values, (yield from self.repeated(loop.body)), [], **at)

    def while_(self, loop: core.While) -> Task[ast.stmt]:
        at, forever = self.at, self.literal(True)
        return ast.While(forever, (yield from self.repeated(loop.body)), [], **at)

    def if_(self, statement: core.If) -> Task[ast.stmt]:
        at, test = self.at, self.term(statement.condition)
        then = yield from self.block(statement.then)
        otherwise = (yield from self.block(statement.otherwise)) if statement.otherwise else []
        return ast.If(test, then, otherwise, **at)

    def argument(self, arg: core.Expr | Memory | core.Slice) -> ast.expr:
        if isinstance(arg, Memory):
            return self.read(self.name_of(arg))
        if isinstance(arg, core.Slice):
            memory, ty = self.argument(arg.memory), self.known(arg.memory.ty)
            return self.call(storage.to_array, memory, ty, self.term(arg.count))
        return self.term(arg)

    def invoke(
        self,
        targets: tuple[Local, ...],
        callee: ast.expr,
        args: Sequence[core.Expr | Memory | core.Slice],
    ) -> ast.stmt:
        call = ast.Call(callee, [self.argument(arg) for arg in args], [], **self.at)
        names: list[ast.expr] = [self.target(target) for target in targets]
        if len(names) > 1:
            names = [ast.Tuple(names, STORE, **self.at)]
        return ast.Assign(names, call, **self.at) if names else ast.Expr(call, **self.at)

    def call_kernel(self, call: core.Call) -> ast.stmt:
        callee = self.item(self.known(self.functions), self.literal(call.function))
        return self.invoke(call.targets, callee, call.args)

    def call_python(self, call: core.CallPython) -> ast.stmt:
        targets = () if call.target is None else (call.target,)
        return self.invoke(targets, self.known(call.function), call.args)


def _identifier(hint: str) -> str:
    """A name with no double underscore, which marks the names that are made here."""
    name = re.sub(r"_{2,}", "_", hint).rstrip("_")
    return name if name.isidentifier() and not keyword.iskeyword(name) else "_value"


_RULES: dict[type, Callable[[_Writer, Any], Any]] = {
    core.Assign: lambda writer, node: writer.assign(node.target, writer.term(node.value)),
    core.Store: _Writer.store,
    core.Guard: _Writer.guard,
    core.Allocate: _Writer.allocate,
    core.View: _Writer.view,
    core.Loop: _Writer.loop,
    core.While: _Writer.while_,
    core.If: _Writer.if_,
    core.Versioned: _Writer.if_,
    core.Break: lambda writer, node: writer.jump(_BREAK),
    core.Continue: lambda writer, node: writer.jump(_CONTINUE),
    core.Return: _Writer.return_,
    core.Call: _Writer.call_kernel,
    core.CallPython: _Writer.call_python,
}
