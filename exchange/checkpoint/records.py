"""The standard library's values that training scripts save beside their weights.

Each is made here from checked parts. None has code of the file's choosing, or touches the system.
"""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import partial
from pathlib import PurePath, PurePosixPath, PureWindowsPath
from types import SimpleNamespace
from typing import Any
from uuid import UUID

from .limits import Budget, CheckpointError, quoted
from .unpickler import Unfinished

KEYS = (date, time, timedelta, PurePath, UUID)
VALUES = (*KEYS, timezone, Decimal, range)
_LONGEST_TEXT = 1 << 15
_PATH_GROWTH = 32
"""A character of a path can become this many bytes, as the path keeps each part as a string."""


def makers(budget: Budget) -> dict[str, Callable[..., Any]]:
    """By the name in the file, what calling it gives."""
    posix, windows = (partial(_path, budget, kind) for kind in (PurePosixPath, PureWindowsPath))
    return {
        "argparse.Namespace": lambda: Namespace(),
        "types.SimpleNamespace": lambda: SimpleNamespace(),
        **dict.fromkeys(("pathlib.PosixPath", "pathlib.PurePosixPath"), posix),
        **dict.fromkeys(("pathlib.WindowsPath", "pathlib.PureWindowsPath"), windows),
        **{f"datetime.{kind.__name__}": partial(_moment, kind) for kind in (date, datetime, time)},
        "datetime.timedelta": lambda *parts: timedelta(*_each(int, parts)),
        "datetime.timezone": lambda offset, *name: timezone(offset, *_each(str, name)),
        "decimal.Decimal": partial(_decimal, budget),
        "uuid.UUID": lambda: Unfinished(lambda state: UUID(int=_each(int, [state["int"]])[0])),
        **dict.fromkeys(
            ("builtins.range", "builtins.xrange"), lambda *ends: range(*_each(int, ends))
        ),
        "collections.deque": _deque,
    }


def _each(kind: type, parts: Any) -> Any:
    for part in parts:
        if type(part) is not kind:
            raise CheckpointError(f"{quoted(part)} is found in place of {kind.__name__}")
    return parts


def _path(budget: Budget, kind: type[PurePath], *parts: object) -> PurePath:
    """A pure path, since the file that it names is on the machine that saved it."""
    size = sum(len(part) + 1 for part in _each(str, parts))
    if size > _LONGEST_TEXT:
        raise CheckpointError(f"a path has more than {_LONGEST_TEXT:,} characters")
    budget.spend(_PATH_GROWTH * size, "a path")
    return kind(*_each(str, parts))


def _decimal(budget: Budget, text: str) -> Decimal:
    budget.spend(len(_each(str, [text])[0]), "a decimal")
    return Decimal(text)


def _moment(kind: Any, packed: object, *zone: object) -> object:
    if isinstance(packed, str):  # From Python 2.
        packed = packed.encode("utf-8", "surrogateescape")
    value = kind(*_each(bytes, [packed]), *_each(timezone, zone))
    # Python does not check the packed fields, and does check these.
    names = ("year", "month", "day", "hour", "minute", "second", "microsecond", "tzinfo", "fold")
    return kind(**{name: getattr(value, name) for name in names if hasattr(value, name)})


def _deque(items: object = (), _most: object = None) -> list[Any]:
    """A list, to which the pickle goes on to append. Python 2 passed the items as a list."""
    return items if type(items) is list else []
