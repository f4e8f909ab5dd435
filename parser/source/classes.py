"""Finding the statement that made a class, which keeps no code of its own."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ..free_names import mangled
from .bytecode import OPTIMIZED, family
from .check import gives
from .freshness import Doubt, doubt_about_file, load_of, noted
from .providers import stored_sources
from .search import doubt_about, find_source, refuse
from .site import Site, class_sites, methods_of
from .texts import UNREADABLE, Path, Text, parsed

_ADVICE = "Apply the decorator where the class is defined, or pass the text to `parse`."


def find_class(cls: type) -> tuple[Text, Path, Site]:
    """The text, the class in it, and the site of the class's body or of one of its methods."""
    found: dict[tuple[str, int], tuple[Text, Path, Site]] = {}
    for method in methods_of(cls):
        site = Site(method.__code__, method.__globals__, method)
        text, path = find_source(site)
        if len(path) > 1 and isinstance(path[-2], ast.ClassDef):
            found[text.source.text, path[-2].lineno] = text, path[:-1], site
    if len(found) == 1:
        text, path, site = found.popitem()[1]
        if not site.frames and doubt_about(site) is not Doubt.NONE:
            _check_fields(cls, path[-1], site, doubt_about(site) is Doubt.STRONG)
        return text, path, site
    sites, is_being_decorated = class_sites(cls)
    if is_being_decorated:
        return *find_source(sites[0]), sites[0]
    candidates = [(*find_source(site), site, False) for site in sites] or [*_in_module(cls)]
    if len(candidates) != 1:
        reason = (
            "several classes have this name, and nothing tells which one it is"
            if candidates
            else "no running code defines it, and no text of its module does"
        )
        raise refuse(f"class `{cls.__qualname__}`", f"{reason}. {_ADVICE}")
    text, path, site, is_doubtful = candidates[0]
    # Only the name links the two, and `exec` or `type()` can make a class of any name.
    _check_fields(cls, path[-1], site, is_doubtful or not _is_bound(cls, site))
    return text, path, site


def _in_module(cls: type) -> Iterator[tuple[Text, Path, Site, bool]]:
    """For a class without methods whose module has finished: no code is left to check against."""
    namespace = getattr(sys.modules.get(cls.__module__), "__dict__", {})
    name, line = namespace.get("__file__"), vars(cls).get("__firstlineno__")
    if not isinstance(name, str):
        return
    blank = Site(compile("", name, "exec", dont_inherit=True).replace(co_name=""), namespace)
    first_seen = noted.get(load_of(namespace))
    is_doubtful = first_seen is None and doubt_about_file(blank, name) is Doubt.STRONG
    for source in [first_seen] if first_seen else stored_sources(blank):
        with suppress(*UNREADABLE):
            text = parsed(source)
            for body in (each for unit in text.compiled(blank.code) for each in family(unit)[1:]):
                is_namesake = body.co_qualname == cls.__qualname__ and not body.co_flags & OPTIMIZED
                if (
                    is_namesake
                    and line in (None, body.co_firstlineno)
                    and (path := text.find(body))
                ):
                    yield text, path, Site(body, namespace), is_doubtful
            return


def _is_bound(cls: type, site: Site) -> bool:
    """Whether the class is what its statement's name now holds."""
    first, *others = cls.__qualname__.rpartition("<locals>.")[2].split(".")
    holder = (site.frames[0].f_locals if site.frames else site.globals).get(first)
    for name in others:
        holder = getattr(holder, "__dict__", {}).get(name)
    return holder is cls


def _check_fields(cls: type, node: Any, site: Site, needs_proof: bool) -> None:
    """Refuse a statement that the class contradicts or, if it `needs_proof`, does not bear out."""
    verdicts = list(_verdicts(cls, node, site.globals))
    if False in verdicts or (needs_proof and None in verdicts):
        relation = "differs from" if False in verdicts else "cannot be checked against"
        raise refuse(
            f"class `{cls.__qualname__}`",
            f"it {relation} the class of that name on line {node.lineno}: the file may have "
            f"changed since it was loaded, or other code made this class. {_ADVICE}",
        )


def _verdicts(cls: type, node: ast.ClassDef, namespace: dict[str, Any]) -> Iterator[bool | None]:
    """For each thing that the statement says: True if the class agrees, None if that is unknown."""
    members = vars(cls)
    try:
        # Before 3.14, a class without annotations of its own gives an empty dict here.
        annotations = dict(cls.__annotations__)
    except Exception:  # A lazy annotation has failed.
        yield None
        return
    annotated, bound = [], set()
    # No decorator, base or metaclass can have changed the members.
    is_plain = not (node.decorator_list or node.bases or node.keywords)
    for statement in node.body:
        if isinstance(statement, ast.AnnAssign) and isinstance(statement.target, ast.Name):
            name, written = mangled(statement.target.id, node.name), statement.annotation
            annotated.append(name)
            kept = annotations.get(name)
            yield kept == ast.unparse(written) or gives(written, kept, namespace) or None
            targets: list[ast.expr] = [statement.target]
        elif isinstance(statement, ast.Assign):
            targets = statement.targets
        else:
            is_inert = isinstance(statement, ast.Pass | ast.FunctionDef | ast.AsyncFunctionDef)
            yield is_inert or isinstance(getattr(statement, "value", None), ast.Constant) or None
            bound.add(mangled(getattr(statement, "name", ""), node.name))
            continue
        for target in targets:
            name = mangled(getattr(target, "id", ""), node.name)
            bound.add(name)
            if statement.value is None:
                continue
            if name in members and gives(statement.value, members[name], namespace):
                yield True
            else:
                is_certain = name not in members or isinstance(statement.value, ast.Constant)
                yield False if is_plain and name and is_certain else None
    if sum(isinstance(each, ast.AnnAssign) for each in ast.walk(node)) == len(annotated):
        yield set(annotated) == annotations.keys()
    else:
        yield set(annotated) <= annotations.keys()
    # Decorators and later statements may add members, so one that is not written proves nothing.
    yield all(name in bound or name.startswith("_") for name in members) or None
    bases = [base for base in cls.__bases__ if base is not object or node.bases]
    pairs = zip(node.bases, bases, strict=False)
    yield (len(bases) == len(node.bases) and all(gives(*each, namespace) for each in pairs)) or None
