"""Targets were written like command lines. 0.27 takes their options only in a dict."""

from __future__ import annotations

import json
import re
import shlex

import libcst as cst

from . import syntax
from .facts import Facts

_COMMAND_LINE = re.compile(r"\s*\w+\s+-.*", re.DOTALL)
_VDEVICE = re.compile(r"(tvm|irloom)\.script(\.parser|\.ir_builder)?\.ir\.vdevice")
_LISTS = frozenset({"keys", "libs", "mattr", "cl-opt"})
_TEXTS = frozenset({"arch", "device", "mcpu", "model", "tag"})


def takes_targets(facts: Facts, node: cst.Call) -> bool:
    path = facts.path(node.func) or ""
    return facts.callee(node) == "tir.target" or bool(_VDEVICE.fullmatch(path))


def as_dict(literal: cst.SimpleString) -> cst.BaseExpression | None:
    """`"cuda -arch=sm_80"` as `{"kind": "cuda", "arch": "sm_80"}`; None for any other text."""
    text = syntax.string(literal) or ""
    if not _COMMAND_LINE.fullmatch(text):
        return None
    try:
        kind, *words = shlex.split(text)
    except ValueError:
        return None
    options: dict[str, str | None] = {}
    key = ""
    for word in words:
        if word.startswith("-"):
            key, equals, value = word.lstrip("-").partition("=")
            options[key] = value if equals else None
        else:
            options[key] = word
    items = [f"{_quoted(key)}: {_value(key, value)}" for key, value in options.items()]
    return cst.parse_expression("{" + ", ".join([f'"kind": {_quoted(kind)}', *items]) + "}")


def _value(key: str, text: str | None) -> str:
    if text is None:
        return "True"
    if key in _LISTS:
        return f"[{', '.join(map(_quoted, text.split(',')))}]"
    if key not in _TEXTS and re.fullmatch(r"-?[0-9]{1,20}", text):
        return str(int(text))
    return text.title() if text.lower() in ("true", "false") else _quoted(text)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
