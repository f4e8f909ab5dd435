"""Text at run time: `print`, an `assert` with values, `T.cuda.printf` and `T.print_buffer`.

Text goes to `sys.stdout` as it is when the kernel runs, and a loop that prints runs in order.
"""

from __future__ import annotations

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from string import Formatter
from typing import Any

import numpy as np

from ...ir.display.diagnostics import error, plural
from ...ir.expr import Call
from ...ir.numbers.numpy_dtypes import numpy_dtype
from ...ir.tasks import Task
from ...ir.tirx import messages
from ...ir.types import INT32, INT64, PrimType, prim_type
from ..core import builders
from ..core import nodes as core
from ..core.builders import cast, constant
from ..core.nodes import Expr
from ..errors import cannot_run, exception_named, located
from . import buffers
from .calls import pass_array
from .context import Context, Pointer, Rule, Tensor, lanes_of, pointer_of, strictly

_Render = Callable[..., str]
"""Gives the text, from the values that the core passes."""
_Field = tuple[str, Callable[[Any], str] | None]
"""Literal text, and how the value that follows it is shown, if one does."""
_TOO_WIDE = re.compile(r"\d{5}")
"""A width or a precision that could ask for gigabytes."""
_C_FIELD = re.compile(r"%(?:%|([-+ #0]*\d*(?:\.\d+)?)(hh?|ll?|z)?([diuoxXeEfFgGcs]))|%")


def _python_fields(template: str, at: Call) -> list[_Field]:
    try:
        parsed = list(Formatter().parse(template))
    except ValueError as problem:
        raise error("bad-argument", f"this is not a template: {problem}", at=at) from None
    if any(name or conversion for _, name, _, conversion in parsed):
        raise error("bad-argument", "a field is `{}`, or has only a format, as in `{:.2f}`", at=at)
    return [(text, None if spec is None else _formatter(spec, at)) for text, _, spec, _ in parsed]


def _check_width(spec: str, at: Call) -> None:
    if _TOO_WIDE.search(spec):
        raise error("too-large", "a width or a precision has at most four digits", at=at)


def _formatter(spec: str, at: Call) -> Callable[[Any], str]:
    _check_width(spec, at)

    def show(value: Any) -> str:
        if not spec:
            return str(value)
        if isinstance(value, np.ndarray):
            each: Any = {"all": lambda x: format(x.item(), spec)}
            return np.array2string(value, formatter=each)
        return format(value.item() if isinstance(value, np.generic) else value, spec)

    return show


def _c_fields(template: str, at: Call) -> list[_Field]:
    fields: list[_Field] = []
    end = 0
    for match in _C_FIELD.finditer(template):
        text, end = template[end : match.start()], match.end()
        if match[0] == "%":
            raise cannot_run(f"the format {template[match.start() : end + 3]!r}", at)
        fields.append((text + "%", None) if match[0] == "%%" else (text, _c_formatter(match, at)))
    return [*fields, (template[end:], None)]


def _c_formatter(match: re.Match[str], at: Call) -> Callable[[Any], str]:
    options, length, letter = match.groups()
    _check_width(options, at)

    def show(value: Any) -> str:
        value = value.item() if isinstance(value, np.generic) else value
        if letter in "uoxX":
            value %= 1 << {"hh": 8, "h": 16, None: 32}.get(length, 64)
        return str(f"%{options}{letter}" % value)

    return show


def _renderer(
    context: Context,
    at: Call,
    template: object,
    parse: Callable[[str, Call], list[_Field]],
    args: Sequence[Any],
    values: Sequence[Any],
) -> tuple[_Render, tuple[Expr | core.Slice, ...]]:
    if not isinstance(template, str):
        raise error("bad-argument", "the format must be a constant string", at=at)
    fields: list[_Field] = parse(template, at)
    shows = [show for _, show in fields if show]
    if len(shows) != len(values):
        wanted = plural(len(shows), "value")
        raise error("bad-call", f"the format takes {wanted}, not {len(values)}", at=at)
    passed: list[Expr | core.Slice] = []
    takers = [_taker(context, *pair, passed, at) for pair in zip(args, values, strict=True)]
    for show, arg in zip(shows, args, strict=True):
        try:
            if isinstance(arg.ty, PrimType):
                show(numpy_dtype(arg.ty.element).type(1))
        except (TypeError, ValueError) as problem:
            message = f"this format does not suit {arg.ty}: {problem}"
            raise error("bad-argument", message, at=arg) from None

    def render(*given: object) -> str:
        stream = iter(given)
        shown = (show(take(stream)) for show, take in zip(shows, takers, strict=True))
        return "".join(text + (next(shown) if show else "") for text, show in fields)

    return render, tuple(passed)


def _taker(
    context: Context, arg: Any, value: object, passed: list[Expr | core.Slice], at: Call
) -> Callable[[Iterator[Any]], Any]:
    """Numbers get their own dtype back, so that a float32 shows only the digits that it has."""
    if isinstance(value, str):
        return lambda stream: value
    if isinstance(value, Tensor):
        _read_all(context, value, at)
        unpack = pass_array(context, value, passed, at, only_reads=True)
        return lambda stream: unpack(stream, [])
    if not isinstance(value, Expr | tuple):
        raise cannot_run("showing a pointer", arg)
    dtype = numpy_dtype(arg.ty.element)
    passed += lanes_of(value)
    if isinstance(value, tuple):
        return lambda stream: np.array([next(stream) for _ in value], dtype)
    return lambda stream: dtype.type(next(stream))


def _read_all(context: Context, tensor: Tensor, at: Call) -> None:
    """Loads whose values are dropped, so that barriers and the sanitizer know what is read."""
    with ExitStack() as loops:
        indices = [loops.enter_context(context.counting(n, at)) for n in tensor.shape]
        buffers.load(context, tensor, indices, at)


def _write(
    context: Context, at: Call, render: _Render, passed: tuple[Expr | core.Slice, ...]
) -> Expr:
    def write(*values: object) -> None:
        sys.stdout.write(render(*values))

    context.serialise()
    context.emit(core.CallPython(at, None, write, passed))
    context.changed_memory()
    return constant(0, INT32)


def _print(
    context: Context, node: Call, name: str, template: object = None, *values: object
) -> Expr:
    rendering = _renderer(context, node, template, _python_fields, node.args[2:], values)
    return _write(context, node, *rendering)


def _fail(context: Context, node: Call, name: str, *args: object) -> Expr:
    if len(args) < 2 or any(isinstance(value, Tensor) for value in args):
        raise cannot_run("the message of an assertion that holds anything but numbers", node)
    render, passed = _renderer(context, node, args[1], _python_fields, node.args[3:], args[2:])
    kind = exception_named(str(args[0]))

    def fail(*values: object) -> Exception:
        return located(kind, render(*values), node)

    context.emit(core.Guard(node, builders.FALSE, passed, fail, "the assertion holds"))
    return constant(0, INT32)


def _printf(context: Context, node: Call, template: object, *values: object) -> None:
    _write(context, node, *_renderer(context, node, template, _c_fields, node.args[1:], values))


def _print_buffer(context: Context, node: Call, data: object, dtype: object, *rest: Any) -> None:
    if isinstance(data, Pointer | Tensor):
        shape = [context.keep(cast(extent, INT64)) for extent in rest[3:]]
        data = buffers.tensor_at(context, pointer_of(data, node), prim_type(dtype), shape, node)
    _write(context, node, *_renderer(context, node, "{}\n", _python_fields, node.args[:1], [data]))


def message_call(context: Context, node: Call) -> Task[Any] | None:
    """The rule for a packed call, if it is one of `messages`."""
    rule = _MESSAGES.get(getattr(node.args[0], "value", None)) if node.args else None
    return rule and rule(context, node)


_MESSAGES: dict[Any, Rule] = {messages.PRINT: strictly(_print), messages.FAIL: strictly(_fail)}
PRINTING: dict[str, Rule] = {
    "tirx.cuda.printf": strictly(_printf),
    "tirx.print_buffer": strictly(_print_buffer),
}
