"""How a node is declared. Everything generic about IR follows from its fields and their roles."""

from __future__ import annotations

from collections.abc import Callable
from itertools import dropwhile, pairwise
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, TypeVar
from typing import dataclass_transform as _dataclass_transform

from .archive.pickling import reduce_node
from .archive.table import NODE_CLASSES as NODE_CLASSES
from .constructors import constructors
from .display.show import show
from .fields import REQUIRED as REQUIRED
from .fields import Field
from .foreign import NATIVE, lend
from .printer import script, summary
from .registry import claim
from .site import Origin, Place, is_own_module
from .span import Span

_PLAIN_TYPES = frozenset({"bool", "bytes", "float", "int", "str", "PrimType"})
_RESERVED = frozenset(
    {"at", "tag", "span", "replace", "unchecked", "exposed", "node_fields", "children_reversed"}
)


def definition(*, default: object = REQUIRED) -> Any:
    """A child field that introduces the variables in it, and any new ones in their types."""
    return Field("", "definition", default)


def data(*, default: object = REQUIRED) -> Any:
    """A field that holds no nodes. Fields annotated `int`, `str` and the like need not say so."""
    return Field("", "data", default)


def ignored(*, default: object = REQUIRED) -> Any:
    """A field that is kept and stored, but not walked, compared or hashed."""
    return Field("", "ignored", default)


_HELPERS = definition, data, ignored

if TYPE_CHECKING:
    from dataclasses import dataclass, field

    from .display.explorer import Exploration

    @dataclass(frozen=True, eq=False)
    class _Constructed:
        at: Place | None = field(default=None, kw_only=True)

else:
    _Constructed = object


class Node(_Constructed):
    """An immutable piece of IR with a place in the source.

    A constructor takes the fields in order, and converts or refuses what does not fit their
    annotations. The place is the text being parsed, or else the Python call that made the node;
    `at=` takes a span or another node instead.
    """

    __slots__ = ("_origin", "_syntax")
    _syntax: Any
    _origin: Origin
    tag: ClassVar[str]
    node_fields: ClassVar[tuple[Field, ...]] = ()
    exposed: ClassVar[tuple[str, ...]] = ()
    """The attributes, besides the fields, that untrusted text may read."""
    children_reversed: ClassVar[Callable[[Any], tuple[Any, ...]]]
    """Gives the values of a node's child and definition fields, ready to be pushed on a stack."""
    if TYPE_CHECKING:

        @classmethod
        def unchecked(cls, *fields: object, at: Place | None = None) -> Self:
            """A faster constructor, for a hot path whose values are known to be right."""

    @property
    def span(self) -> Span | None:
        """Where the node was written. It is None only after `parse(..., track_span=False)`."""
        origin = self._origin
        return origin.span(self._syntax) if origin.tracked else None

    def replace(self, /, **changes: object) -> Self:
        """A copy with some fields changed, at the same place unless `at` is given."""
        values = {name: getattr(self, name) for name, _, _ in self.node_fields}
        return type(self)(**{**values, "at": self, **changes})

    def script(self) -> str:
        """The node as text. That of a function or a module parses back to equal IR."""
        return script(self)

    def show(self) -> None:
        """Print `script()`, in colour on a terminal."""
        show(script(self))

    def explore(self) -> Exploration:
        """Source and IR side by side, for a notebook to display or to `.save(path)` as HTML."""
        from .display.explorer import Exploration

        return Exploration(self)

    def _repr_mimebundle_(self, include: object = None, exclude: object = None) -> dict[str, str]:
        from .display.markup import representations

        return representations(self)

    def _repr_html_(self) -> str:
        return self._repr_mimebundle_()["text/html"]

    def __str__(self) -> str:
        return script(self)

    def __repr__(self) -> str:
        return summary(self)

    if not TYPE_CHECKING:

        def __setattr__(self, name: str, value: object = None) -> NoReturn:
            raise AttributeError(f"IR is immutable; use `.replace({name}=...)` or `rewrite`")

        __delattr__ = __setattr__

    def __tvm_ffi_object__(self) -> Any:
        """TVM's functions ask for this to convert an argument."""
        return lend(self, "tvm")

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_node(self)

    def __mro_entries__(self, bases: object) -> NoReturn:
        raise TypeError(
            f"`{getattr(self, 'name', type(self).__name__)}` is the IR that a decorator made, so "
            "it cannot be a base: put the shared members in a class without a decorator"
        )

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


_N = TypeVar("_N", bound=Node)


@_dataclass_transform(
    eq_default=False, frozen_default=True, field_specifiers=(definition, data, ignored)
)
def node(tag: str) -> Callable[[type[_N]], type[_N]]:
    """Declare a `Node` subclass from its annotated fields, listed in scoping order.

    A child field holds a node, None, or tuples and `Attrs` of them. `tag` names the class in
    archives, as "dialect.Name". A `__post_init__` method runs on each new node, to check it.
    Fields after `_: KW_ONLY` are given by keyword, so that adding one breaks no call.
    """
    if not isinstance(tag, str):
        raise TypeError('`node` needs a tag, as in `@node("dialect.Name")`')

    def declare(plain: type[_N]) -> type[_N]:
        if not issubclass(plain, Node):
            raise TypeError(f"`{plain.__name__}` must derive from `Node`")
        namespace = dict(vars(plain))
        own = _take_fields(plain, namespace)
        inherited = {field.name: field for field in plain.node_fields}
        fields = tuple({**inherited, **own}.values())
        _check_order(plain, fields)
        by_keyword = list(dropwhile(lambda name: name != "_", plain.__annotations__))
        claim("tag", tag, plain.__module__, plain.__qualname__)
        namespace.update(
            constructors(),
            _annotations=plain.__annotations__,
            __slots__=tuple(name for name in own if name not in inherited),
            __qualname__=plain.__qualname__,
            __match_args__=tuple(field.name for field in fields),
            _positional=sum(field.name not in by_keyword for field in fields),
            tag=tag,
            node_fields=fields,
            children_reversed=staticmethod(_children_getter(fields)),
        )
        for unused in ("__dict__", "__weakref__"):
            namespace.pop(unused, None)
        cls: Any = type(plain.__name__, plain.__bases__, namespace)
        _redirect_super(namespace, plain, cls)
        NODE_CLASSES[tag] = cls
        if is_own_module(cls.__module__):
            NATIVE.add(cls)
        declared: type[_N] = cls
        return declared

    return declare


def _take_fields(plain: type, namespace: dict[str, Any]) -> dict[str, Field]:
    fields = {}
    for name, annotation in plain.__annotations__.items():
        spelling = getattr(annotation, "__name__", str(annotation))
        if "ClassVar" in spelling or "KW_ONLY" in spelling:
            continue
        given = namespace.pop(name, REQUIRED)
        if name in _RESERVED or name.startswith("_"):
            reason = "starts with `_`" if name not in _RESERVED else "has a meaning for all nodes"
            raise TypeError(f"rename the field `{name}` of `{plain.__name__}`: the name {reason}")
        if type(given).__module__ == "dataclasses" or any(given is each for each in _HELPERS):
            raise TypeError(
                f"give the field `{name}` of `{plain.__name__}` a plain default, or a call of "
                "`definition()`, `data()` or `ignored()`"
            )
        role = "data" if spelling in _PLAIN_TYPES else "child"
        fields[name] = (
            given._replace(name=name) if isinstance(given, Field) else Field(name, role, given)
        )
    for name, value in namespace.items():
        if isinstance(value, Field):
            raise TypeError(f"the field `{name}` of `{plain.__name__}` needs an annotation")
    return fields


def _check_order(plain: type, fields: tuple[Field, ...]) -> None:
    for before, after in pairwise(fields):
        if before.default is not REQUIRED and after.default is REQUIRED:
            raise TypeError(
                f"the field `{after.name}` of `{plain.__name__}` needs a default, since it follows "
                f"`{before.name}`, which has one"
            )


def _children_getter(fields: tuple[Field, ...]) -> Callable[[Any], tuple[Any, ...]]:
    names = [field.name for field in reversed(fields) if field.role in ("child", "definition")]
    if len(names) > 1:
        return attrgetter(*names)
    if not names:
        return lambda node: ()
    only = attrgetter(names[0])
    return lambda node: (only(node),)


def _redirect_super(namespace: dict[str, Any], old: type, new: type) -> None:
    """Slots need a new class, and `super()` in its methods must mean that one."""
    for member in namespace.values():
        for cell in getattr(getattr(member, "fget", member), "__closure__", None) or ():
            if cell.cell_contents is old:
                cell.cell_contents = new
