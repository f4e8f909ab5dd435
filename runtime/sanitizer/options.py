"""What `build(sanitize=...)` asks for."""

from __future__ import annotations

from collections.abc import Iterable

NON_FINITE, OVERFLOW = "non-finite", "overflow"


def requested_checks(sanitize: bool | str | Iterable[str] | None) -> frozenset[str]:
    """Empty for no sanitizer. Otherwise it has "memory", and the further checks that are named."""
    if not sanitize:
        return frozenset()
    names = (
        list(sanitize)
        if isinstance(sanitize, Iterable) and not isinstance(sanitize, str)
        else [sanitize]
    )
    for name in names:
        if name not in (True, NON_FINITE, OVERFLOW):
            choices = f'True, "{NON_FINITE}", "{OVERFLOW}" or a list of these'
            raise ValueError(f"`sanitize` is {choices}, not {name!r}")
    return frozenset(["memory", *(name for name in names if isinstance(name, str))])
