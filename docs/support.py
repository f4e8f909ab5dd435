"""Writes support.md, the table of names, from the namespaces themselves."""

from pathlib import Path
from types import ModuleType

from irloom.script import ir, relax, tirx
from irloom.script.tirx import instructions, tile, vendors

LACKING = {
    "I": ir._UNSUPPORTED,
    "R": relax._UNSUPPORTED,
    "T": tirx._UNSUPPORTED,
}
HEADER = """\
# Supported names

<!-- Written by support.py. -->

A name under "Not implemented" is one that TVM 0.27 has; using it gives the error `not-implemented`.
Every dtype is also a name, with or without lanes, as in `T.float8_e4m3fn` and `T.float32x4`.
"""


def listed(names):
    return ", ".join(f"`{name}`" for name in sorted(names, key=lambda name: (name.lower(), name)))


def sections(prefix, namespace):
    names = namespace.__all__ if isinstance(namespace, ModuleType) else dir(namespace)
    members = {name: getattr(namespace, name) for name in names if name[0] != "_"}
    inner = {name: value for name, value in members.items() if has_section(value)}
    rows = [f"| Supported | {listed(members.keys() - inner.keys())} |"]
    if prefix in LACKING:
        rows.append(f"| Not implemented | {listed(LACKING[prefix])} |")
    yield "\n".join([f"## `{prefix}`\n", "| Status | Names |", "|---|---|", *rows, ""])
    for name, value in sorted(inner.items()):
        yield from sections(f"{prefix}.{name}", value)


def has_section(value):
    return value is not tile and isinstance(value, ModuleType | vendors.Vendor | instructions.Ptx)


def page():
    namespaces = {"I": ir, "T": tirx, "Tx": tile, "R": relax}
    return "\n".join([HEADER, *(part for item in namespaces.items() for part in sections(*item))])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page(), encoding="utf-8")
