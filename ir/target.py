"""What code is meant to run on. irloom keeps these descriptions for TVM, and ignores them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .data import Attrs, Data
from .display.diagnostics import error
from .expr import FloatImm, IntImm, StringImm, describe
from .numbers.convert import python_number
from .types import BOOL

_CPU, _CUDA = ("cpu",), ("cuda", "gpu")
_KEYS: dict[str, tuple[str, ...]] = {
    "llvm": _CPU,
    "c": _CPU,
    "cuda_host": _CPU,
    "cuda": _CUDA,
    "nvptx": _CUDA,
    **{kind: (kind, "gpu") for kind in ("metal", "opencl", "rocm", "vulkan", "webgpu")},
    "hexagon": ("hexagon", "cpu"),
    "composite": (),
    "ext_dev": (),
    "test": (),
    "trn": (),
}
"""The kinds of target, with the keys that each has by default."""
_CUDA_DEFAULTS = {"max_num_threads": 1024, "thread_warp_size": 32}
_THREADS = {"max_num_threads": 256, "max_threads_per_block": 256, "thread_warp_size": 1}
_SHARED = "max_shared_memory_per_block"
_DEFAULTS: dict[str, dict[str, int]] = {
    "cuda": _CUDA_DEFAULTS,
    "nvptx": _CUDA_DEFAULTS,
    "metal": {**_THREADS, _SHARED: 32768, "thread_warp_size": 16, "max_function_args": 31},
    "opencl": {
        **_THREADS,
        _SHARED: 16384,
        "image_base_address_alignment": 64,
        "max_function_args": 128,
        "texture_depth_limit": 2048,
        "texture_spatial_limit": 16384,
    },
    "rocm": {**_THREADS, _SHARED: 65536, "thread_warp_size": 64},
    "vulkan": {**_THREADS, "supports_float32": True, "supports_int32": True},
    "webgpu": {
        _SHARED: 32768,
        "max_num_threads": 256,
        "supports_subgroups": False,
        "thread_warp_size": 1,
    },
}
_VENDORS = {
    "nvidia": "cuda",
    "apple": "metal",
    "qcom": "hexagon",
    **dict.fromkeys(("arm", "aws", "raspberry-pi", "riscv"), "llvm"),
}
_DEEPEST = 16


class Target(Data, tag="ir.Target"):
    """Get one from `make_target`. `config` has a "kind" or a "tag", and no default values.

    A tag that was given alone is kept as "preset", because TVM then forgets its name.
    """

    __slots__ = ("config", "host")
    exposed = ("config", "host", "kind")

    def __init__(self, config: Attrs, host: Target | None = None) -> None:
        self.config = config
        self.host = host

    @property
    def kind(self) -> str:
        """The back end, such as "llvm". For a tag, it is the usual one of its vendor."""
        tag = self.config.get("preset", self.config.get("tag"))
        return str(self.config.get("kind") or _VENDORS[str(tag).partition("/")[0]])

    def spelling(self) -> str | dict[str, Any]:
        """The shortest argument of `T.target` that gives this target, made of JSON values."""
        config = {key: _as_json(value) for key, value in self.config.items()}
        if self.host is not None:
            config["host"] = self.host.spelling()
        if len(config) == 1 and "tag" not in config:
            return str(*config.values())
        return {"tag" if key == "preset" else key: value for key, value in config.items()}


class VDevice(Data, tag="ir.VDevice"):
    """A virtual device, on which a module can place tensors."""

    __slots__ = ("target", "vdevice_id", "memory_scope")  # noqa: RUF023  (the order of the parts)
    exposed = __slots__

    def __init__(self, target: Any = None, vdevice_id: int = 0, memory_scope: str = "global"):
        if type(vdevice_id) is not int or not isinstance(memory_scope, str):
            culprit = memory_scope if type(vdevice_id) is int else vdevice_id
            message = "a virtual device takes a target, an integer id and the name of a scope"
            raise error("bad-argument", message).about(culprit)
        self.target = make_target("llvm" if target is None else target)
        self.vdevice_id = vdevice_id
        self.memory_scope = memory_scope


class DummyGlobalInfo(Data, tag="ir.DummyGlobalInfo"):
    """A global info that says nothing."""

    __slots__ = ()


def make_target(config: object, host: object = None) -> Target:
    """A target from a kind, a tag such as "nvidia/nvidia-a100", a dict, or a dict as JSON."""
    return _target(config, host, 0)


def _target(config: object, host: object, depth: int) -> Target:
    if depth > _DEEPEST:
        raise error("bad-target", "this target is nested too deeply")
    if isinstance(config, Target):
        return config if host is None else Target(config.config, _target(host, None, depth + 1))
    options = _options(config)
    if host is not None and "host" in options:
        raise error("bad-target", "the host is given twice").about(host)
    host = options.pop("host", host)
    if options.get("tag") == "":
        del options["tag"]
    values = {key: _frozen(options[key], config, depth) for key in sorted(options)}
    kind, tag = values.get("kind"), values.get("tag", values.get("preset"))
    if kind is None and tag is None:
        raise error("bad-target", 'a target needs a "kind"').about(config)
    if kind is None and str(tag).partition("/")[0] not in _VENDORS:
        raise error("bad-target", f"`{str(tag)[:60]}` is not a target's tag").about(config)
    if kind is not None:
        if kind not in _KEYS:
            problem = error("bad-target", f"`{str(kind)[:60]}` is not a kind of target")
            if " -" in str(kind):
                problem.help('give options in a dict, such as {"kind": "llvm", "mcpu": "skylake"}')
            raise problem.about(kind).suggest(str(kind), _KEYS)
        for key, default in {"keys": _KEYS[kind], **_DEFAULTS.get(kind, {})}.items():
            if values.get(key) == default and not (key == "keys" and "device" in values):
                del values[key]
    return Target(Attrs(values), None if host is None else _target(host, None, depth + 1))


def _options(config: object) -> dict[str, Any]:
    given = config
    if isinstance(config, str):
        if not config.lstrip().startswith("{"):
            return {"preset" if "/" in config and " " not in config else "kind": config}
        import json

        try:
            config = json.loads(config)
        except (ValueError, RecursionError):
            raise error("bad-target", "this target is not valid JSON").about(given) from None
    if not isinstance(config, Mapping) or not all(isinstance(key, str) for key in config):
        message = f"a target is a string or a dict of named options, not {describe(config)}"
        raise error("bad-target", message).about(given)
    return dict(config)


def _frozen(value: object, config: object, depth: int) -> Any:
    if isinstance(value, IntImm | FloatImm | StringImm):
        return bool(value.value) if value.ty is BOOL else value.value
    if isinstance(value, str | bool):
        return value
    if isinstance(value, Mapping | Target):
        return _target(value, None, depth + 1)
    if isinstance(value, list | tuple) and not any(isinstance(x, list | tuple) for x in value):
        return tuple(_frozen(item, config, depth + 1) for item in value)
    if (number := python_number(value)) is None:
        raise error("bad-target", f"a target's option cannot be {describe(value)}").about(config)
    return number


def _as_json(value: object) -> Any:
    if isinstance(value, tuple):
        return [_as_json(item) for item in value]
    return value.spelling() if isinstance(value, Target) else value


def find_vdevice(global_infos: Mapping[str, Any], name: str) -> VDevice:
    """The virtual device called "llvm", "cuda:1" or "vdevice:2" among a module's global infos."""
    kind, index = [*name.split(":"), "0"][:2]
    listed = [item for item in global_infos.get("vdevice", ()) if isinstance(item, VDevice)]
    matching = [item for item in listed if kind in ("vdevice", item.target.kind)]
    if not index.isdecimal() or int(index[:9]) >= len(matching):
        problem = error("bad-device", f"the module has no virtual device `{name[:60]}`").about(name)
        raise problem.help('list it in `I.module_global_infos({"vdevice": [I.vdevice(...)]})`')
    return matching[int(index)]
