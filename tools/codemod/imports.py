"""Rules for imports: `tir` becomes `tirx`, and scripts switch between TVM and irloom."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import libcst as cst

from . import syntax
from .context import Context
from .facts import member_of
from .names import renames_module, report_python_api
from .scopes import imported
from .tables import STATEMENT_ONLY, new_name

_IN_BOTH = r"(?:ir|tirx|relax|ir_module|parse|from_source|\*)"
_SCRIPT = re.compile(rf"(?:tvm|irloom)\.script(?:\.parser|\.tvm)?(\.{_IN_BOTH}(?:\..*)?)?")
_DIALECT = re.compile(r"tvm\.(tirx|relax)\.script(\..*)?")
_API = re.compile(r"tvm\..*|tvm_ffi(\..*)?")
_FOR_TVM = "irloom.script.tvm"
_PY_MODULE = {"irloom": "irloom.script.BasePyModule", "tvm": "tvm.relax.BasePyModule"}
_OLD_DIALECT = re.compile(r"^((?:tvm|irloom)\.script(?:\.parser|\.ir_builder)?\.tir)\b")


def _upgraded(path: str) -> str:
    return _OLD_DIALECT.sub(r"\1x", path)


class ImportRules:
    """Rewrites import statements, and the dotted names that stand in for them."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.target = context.imports
        self.source = {"irloom": "tvm", "tvm": "irloom", None: None}[self.target]
        # How often each `import tvm` is used to reach a name that switches.
        self.switched: Counter[cst.CSTNode | None] = Counter()
        self.package_uses = [
            node for node, used in context.facts.uses.items() if used.path == self.source
        ] * bool(self.source)
        self.switched_uses: set[cst.CSTNode] = set()
        self.script = f"{self.target}.script"

    def choose_script(self) -> bool:
        """After a first pass, give TVM's objects to a file that uses TVM's API; say if it does."""
        paths = {_upgraded(used.path or "") for used in self.context.facts.uses.values()}
        imports_api = any(_API.fullmatch(path) and self._switch(path) == path for path in paths)
        if self.target != "irloom" or not (imports_api or self.other_uses()):
            return False
        self.script = _FOR_TVM
        self.switched.clear()
        self.switched_uses.clear()
        return True

    def _switch(self, path: str) -> str:
        """Where an object of the other package is in the target, or `path` if nowhere."""
        if not self.target or not path.startswith(f"{self.source}."):
            return path
        if path.endswith(".BasePyModule"):
            return path if self.script == _FOR_TVM else _PY_MODULE[self.target]
        if match := _SCRIPT.fullmatch(path):
            return f"{self.script}{match[1] or ''}"
        if match := _DIALECT.fullmatch(path):
            return f"{self.script}.{match[1]}{match[2] or ''}"
        return path

    def attribute(self, old: cst.Attribute, new: cst.BaseExpression) -> cst.BaseExpression:
        """`tvm.script.tirx` and the like, reached through `import tvm`."""
        facts = self.context.facts
        root, path = facts.root(old), _upgraded(facts.path(old) or "")
        if not (self.target and root and root.path and path.startswith(f"{self.source}.")):
            return new
        if root.is_indirect and root.path == self.source and member_of(path):
            self.context.report(old, f"import `{root.name}` in this file, so that it can switch")
        if root.is_indirect:
            return new
        switched = self._switch(path)
        if switched == path and root.path == "tvm.script":
            self.context.report(old, f"irloom has no `{path}`: import it from TVM")
        if switched == path or switched.rpartition(".")[0] not in (self.script, "tvm.relax"):
            return new
        if root.path == "tvm.script":  # Its import switches; only `.parser` has to go.
            return syntax.dotted(root.name + switched.removeprefix(self.script))
        if root.path != self.source:
            return new
        self.switched[root.origin] += 1
        self.switched_uses.add(syntax.split_attributes(old)[0])
        return syntax.dotted(switched)

    def other_uses(self) -> list[cst.CSTNode]:
        """The uses of the package's own name that do not switch."""
        return [node for node in self.package_uses if node not in self.switched_uses]

    def statement(
        self, old: cst.Import | cst.ImportFrom, new: cst.Import | cst.ImportFrom
    ) -> Sequence[cst.BaseSmallStatement]:
        for alias, path in imported(old):
            report_python_api(self.context, alias, path)
            self._report_lost_export(alias, path)
        result = self._plain(old) if isinstance(old, cst.Import) else self._from(old)
        if old in self.context.needs_dialect or not result:
            result.append(self._dialect_import(old))
        return [new] if len(result) == 1 and result[0].deep_equals(new) else result

    def _report_lost_export(self, alias: cst.ImportAlias, path: str) -> None:
        """Report a name that the file it is imported from will not have once that is upgraded."""
        around = self.context.around
        member = member_of(around.follow(path) if around else None)
        if member in STATEMENT_ONLY or (around and new_name(member) and path in around.starred):
            self.context.report(alias, f"`{path}` is gone after the upgrade: drop this import")

    def _dialect_import(self, old: cst.Import | cst.ImportFrom) -> cst.ImportFrom:
        """`from tvm.script import tirx`, for a file that imports only single names of it."""
        origin = syntax.code(old.module) if isinstance(old, cst.ImportFrom) and old.module else ""
        kept = "irloom.script" if origin.startswith("irloom") else "tvm.script"
        name = self.context.dialect_alias or "tirx"
        return cst.ImportFrom(
            syntax.dotted(self.script if self.target else kept),
            [_alias(cst.ImportAlias(cst.Name(name)), "tirx")],
        )

    def _plain(self, node: cst.Import) -> list[cst.BaseSmallStatement]:
        aliases, wanted = [], bool(self.switched[node])
        for alias, path in imported(node):
            path = _upgraded(path)
            switched = self._switch(path)
            if alias.asname:
                path = switched
            elif (path == self.source or switched != path) and self._package_is_unused(path):
                path = switched if switched != path else self.script
                wanted = False
            aliases.append(alias.with_changes(name=syntax.dotted(path)))
        result: list[cst.BaseSmallStatement] = [node.with_changes(names=aliases)]
        if wanted:
            result.append(cst.Import([cst.ImportAlias(syntax.dotted(self.script))]))
        return result

    def _package_is_unused(self, path: str) -> bool:
        if self.context.keeps_names and path == self.source:
            return False
        return not self.other_uses() and (bool(self.switched_uses) or path != self.source)

    def _from(self, node: cst.ImportFrom) -> list[cst.BaseSmallStatement]:
        if node.relative or node.module is None:
            return [node]
        if isinstance(node.names, cst.ImportStar):
            module = self._switch(_upgraded(syntax.code(node.module)))
            return [node.with_changes(module=syntax.dotted(module))]
        moved = [
            self._move(alias, path)
            for alias, path in imported(node)
            if member_of(path) not in STATEMENT_ONLY
        ]
        modules = list(dict.fromkeys(module for module, _ in moved))
        if len(modules) == 1 and len(moved) == len(node.names):
            names = [alias for _, alias in moved]
            return [node.with_changes(module=syntax.dotted(modules[0]), names=names)]
        moved.sort(key=lambda entry: modules.index(entry[0]))
        return [
            cst.ImportFrom(
                syntax.dotted(module),
                [alias.with_changes(comma=cst.MaybeSentinel.DEFAULT) for _, alias in group],
            )
            for module, group in groupby(moved, key=lambda entry: entry[0])
        ]

    def _move(self, alias: cst.ImportAlias, path: str) -> tuple[str, cst.ImportAlias]:
        """The module that a name now comes from, and how it is imported from there."""
        member = member_of(path)
        switched = self._switch(_upgraded(path))
        stays = switched == path and self.script != _FOR_TVM  # With that, TVM is there anyway.
        if stays and path.startswith(f"{self.source}.script."):
            self.context.report(alias, f"`{path}` has no counterpart in {self.target}")
        module, _, name = switched.rpartition(".")
        if member == "tir" and not alias.asname and renames_module(self.context):
            return module, alias.with_changes(name=cst.Name("tirx"))
        return module, _alias(alias, new_name(member) or name)


def _alias(alias: cst.ImportAlias, name: str) -> cst.ImportAlias:
    """An import of `name` that binds the same local name as `alias`."""
    if name == alias.evaluated_name:
        return alias
    local = alias.asname or cst.AsName(cst.ensure_type(alias.name, cst.Name))
    return alias.with_changes(name=cst.Name(name), asname=local)
