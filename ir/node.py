"""How a node is declared. Everything generic about IR follows from its fields and their roles."""

from __future__ import annotations

from collections.abc import Callable
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, NoReturn, Self, TypeVar
from typing import dataclass_transform as _dataclass_transform

from .archive.pickling import reduce_node
from .archive.table import NODE_CLASSES as NODE_CLASSES
from .display.show import show
from .foreign import lend
from .printer import script, summary
from .site import Origin, Place, current, python_caller, unpack
from .span import Span

REQUIRED: Any = object()
_PLAIN_TYPES = frozenset({"bool", "bytes", "float", "int", "str", "PrimType"})


class Field(NamedTuple):
    """`role` is "child", "definition", "data" or "ignored"."""

    name: str
    role: str
    default: Any


def definition(*, default: Any = REQUIRED) -> Any:
    """A child field that introduces the variables in it, and any new ones in their types."""
    return Field("", "definition", default)


def data(*, default: Any = REQUIRED) -> Any:
    """A field that holds no nodes. Fields annotated `int`, `str` and the like need not say so."""
    return Field("", "data", default)


def ignored(*, default: Any = REQUIRED) -> Any:
    """A field that is kept and stored, but not walked, compared or hashed."""
    return Field("", "ignored", default)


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

    A constructor takes the fields in order. The place is the text being parsed, or else the
    Python call that made the node; `at=` takes a span or another node instead.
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

    @property
    def span(self) -> Span | None:
        """Where the node was written. It is None only after `parse(..., track_span=False)`."""
        origin = self._origin
        return origin.span(self._syntax) if origin.tracked else None

    def replace(self, **changes: Any) -> Self:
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
    archives, as "dialect.Name".
    """

    def declare(plain: type[_N]) -> type[_N]:
        namespace = dict(vars(plain))
        own = _take_fields(plain, namespace)
        inherited = {field.name: field for field in plain.node_fields}
        fields = tuple({**inherited, **own}.values())
        namespace.update(
            __slots__=tuple(name for name in own if name not in inherited),
            __qualname__=plain.__qualname__,
            __match_args__=tuple(field.name for field in fields),
            tag=tag,
            node_fields=fields,
            children_reversed=staticmethod(_children_getter(fields)),
        )
        for unused in ("__dict__", "__weakref__"):
            namespace.pop(unused, None)
        cls: Any = type(plain.__name__, plain.__bases__, namespace)
        _redirect_super(namespace, plain, cls)
        cls._draft = type(cls.__name__, (cls,), _THAWED)
        cls.__new__ = staticmethod(_constructor(cls, fields))
        NODE_CLASSES[tag] = cls
        declared: type[_N] = cls
        return declared

    return declare


def _take_fields(plain: type, namespace: dict[str, Any]) -> dict[str, Field]:
    fields = {}
    for name, annotation in plain.__annotations__.items():
        spelling = getattr(annotation, "__name__", str(annotation))
        if "ClassVar" in spelling:
            continue
        given = namespace.pop(name, REQUIRED)
        role = "data" if spelling in _PLAIN_TYPES else "child"
        fields[name] = (
            given._replace(name=name) if isinstance(given, Field) else Field(name, role, given)
        )
    return fields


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


_THAWED = {"__slots__": (), "__setattr__": object.__setattr__, "__delattr__": object.__delattr__}
_CONSTRUCTOR = """\
def __new__(_cls, {parameters}at=None):
    _self = _allocate(_Draft)
{stores}
    if at is not None:
        _self._syntax, _self._origin = _unpack(at)
    elif (_cursor := _current()) is not None:
        _self._syntax = _cursor.syntax
        _self._origin = _cursor.origin
    else:
        _self._syntax, _self._origin = _python_caller()
    _self.__class__ = _cls
    return _self
"""


def _constructor(cls: Any, fields: tuple[Field, ...]) -> Any:
    """Fills in a mutable twin of `cls` and then freezes it.

    Plain stores to slots are ten times as fast as going around a refusing `__setattr__`.
    """
    scope = {
        "__name__": __name__,
        "_Draft": cls._draft,
        "_allocate": object.__new__,
        "_current": current,
        "_python_caller": python_caller,
        "_unpack": unpack,
        "_defaults": {field.name: field.default for field in fields},
    }
    parameters = "".join(
        f"{name}, " if default is REQUIRED else f"{name}=_defaults[{name!r}], "
        for name, _, default in fields
    )
    stores = "\n".join(f"    _self.{field.name} = {field.name}" for field in fields)
    exec(_CONSTRUCTOR.format(parameters=parameters, stores=stores), scope)
    constructor: Any = scope["__new__"]
    constructor.__qualname__ = cls.__qualname__
    return constructor
