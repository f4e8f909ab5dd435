"""Resolves every name of a file through its imports and scopes, in the order that it runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import libcst as cst

from .facts import MAKES_SCRIPT, Facts, Kind, Variable, member_of
from .kinds import BUFFER_ATTRIBUTES, kind_of, opens_no_scope, pairs, unwrap_meta
from .modules import Surroundings
from .slices import note_loads
from .syntax import argument, code, split_attributes, value_of
from .tables import comes_with_star


def resolve(modules: Sequence[cst.Module], around: Surroundings | None) -> Facts:
    """Resolve modules that run one after another in one namespace."""
    first = _Resolver(modules, around, {})
    # `T.prim_func(f)` shows that `f` is a script only after its body has been read.
    return _Resolver(modules, around, first.applied).facts if first.applied else first.facts


def imported(node: cst.Import | cst.ImportFrom) -> Iterator[tuple[cst.ImportAlias, str]]:
    """Each name of an import statement, with the dotted path that it asks for."""
    if not isinstance(node.names, cst.ImportStar):
        for alias in node.names:
            yield alias, _source(node) + alias.evaluated_name


def _source(node: cst.Import | cst.ImportFrom) -> str:
    if isinstance(node, cst.Import):
        return ""
    return "." * len(node.relative) + (code(node.module) + "." if node.module else "")


@dataclass
class _Scope:
    parent: _Scope | None
    script: bool = False  # In old TIR, where each suite is a scope.
    flattened: bool = False  # A `with` whose body will join the suite around it.
    is_class: bool = False
    owner: Variable | None = None  # The Python function that `return` returns from.
    names: dict[str, Variable] = field(default_factory=dict)
    # The variables that keep their names in this suite once `with`s are flattened.
    claimed: dict[str, Variable] = field(default_factory=dict)


class _Resolver(cst.CSTVisitor):
    def __init__(
        self,
        modules: Sequence[cst.Module],
        around: Surroundings | None,
        scripts: dict[cst.FunctionDef, cst.BaseExpression],
    ) -> None:
        self.facts = Facts(around.follow if around else lambda path: None, scripts=dict(scripts))
        self.applied: dict[cst.FunctionDef, cst.BaseExpression] = {}
        self.scope = _Scope(None)
        self.around = around
        self.stars: list[tuple[str, cst.CSTNode]] = []  # Each module, with its last dot.
        self.clashes: dict[Variable, None] = {}
        # A function may use a name that is imported further down.
        for module in reversed(modules):
            for line in reversed(module.body):
                for small in line.body if isinstance(line, cst.SimpleStatementLine) else ():
                    if isinstance(small, cst.Import | cst.ImportFrom):
                        self._import(small)
        for module in modules:
            module.visit(self)
        for variable in self.clashes:
            variable.new_name = self.facts.fresh_name(variable.name)

    # Scopes

    def _push(self, *, flattened: bool = False) -> None:
        self.scope = _Scope(self.scope, self.scope.script, flattened)

    def _define(self, name: str, variable: Variable) -> None:
        self.facts.names.add(name)
        suite = self.scope
        suite.names[name] = variable
        if suite.script:
            while suite.flattened and suite.parent:
                suite = suite.parent
            if suite.claimed.setdefault(name, variable) is not variable:
                self.clashes[variable] = None

    def _look_up(self, name: str) -> Variable | None:
        scope: _Scope | None = self.scope
        while scope:
            if name in scope.names and (scope is self.scope or not scope.is_class):
                return scope.names[name]
            if name in scope.claimed:  # Out of its `with`, it would capture this use.
                self.clashes[scope.claimed[name]] = None
            scope = scope.parent
        for source, origin in reversed(self.stars):
            if comes_with_star(source.removesuffix("."), name):
                return Variable(name, path=source + name, origin=origin, starred=True)
            if self.around and (path := self.around.follow(source + name)):
                starred = source + name in self.around.starred
                return Variable(name, path=path, origin=origin, starred=starred, is_indirect=True)
        return None

    def _bind(self, target: cst.BaseExpression, value: cst.BaseExpression | None) -> None:
        facts = self.facts
        value = value and unwrap_meta(facts, value)
        if isinstance(target, cst.Name):
            variable = facts.definitions[target] = Variable(target.value, value=value)
            if value:
                variable.kind, variable.path = facts.kinds[value], facts.path(value)
                if variable.kind is Kind.POINTER and not self.scope.script:
                    variable.kind = Kind.UNKNOWN
                if root := facts.root(value):
                    variable.origin, variable.is_indirect = root.origin, root.is_indirect
            self._define(target.value, variable)
        elif value and (matched := pairs(target, value)):
            for part, element in matched:
                self._bind(part, element)
        elif isinstance(target, cst.Tuple | cst.List):
            for item in target.elements:
                self._bind(item.value, None)
        else:
            target.visit(self)

    def _visit(self, *nodes: cst.CSTNode | None) -> None:
        for node in nodes:
            if node is not None:
                node.visit(self)

    def _suite(self, body: cst.CSTNode | None, target: cst.BaseExpression | None = None) -> None:
        outer = self.scope
        if outer.script:
            self._push()
        if target:
            self._bind(target, None)
        self._visit(body)
        self.scope = outer

    # Expressions

    def on_visit(self, node: cst.CSTNode) -> bool:
        if isinstance(node, cst.BaseParenthesizableWhitespace | cst.EmptyLine | cst.Comma):
            return False
        return super().on_visit(node)

    def on_visit_attribute(self, node: cst.CSTNode, attribute: str) -> None:
        """Skips libcst's search for per-attribute hooks."""

    def on_leave_attribute(self, original_node: cst.CSTNode, attribute: str) -> None:
        """Skips libcst's search for per-attribute hooks."""

    def on_leave(self, original_node: cst.CSTNode) -> None:
        facts, node = self.facts, original_node
        if self.scope.script:
            note_loads(facts, node)
        if not isinstance(node, cst.BaseExpression):
            return
        facts.kinds[node] = kind_of(facts, node)
        if isinstance(node, cst.Call):
            self._called(node)
        elif isinstance(node, cst.Subscript) or (
            isinstance(node, cst.Attribute) and node.attr.value in BUFFER_ATTRIBUTES
        ):
            self._used_as_buffer(node.value)

    def _used_as_buffer(self, node: cst.BaseExpression) -> None:
        if variable := self.facts.uses.get(node):
            variable.used_as_buffer = True

    def _called(self, node: cst.Call) -> None:
        self.facts.calls.append(node)
        makes_buffer = self.facts.kinds[node] in (Kind.BUFFER, Kind.POINTER)
        shape = value_of(node, "shape", int(self.facts.callee(node) == "tir.match_buffer"))
        for item in node.args:
            if item.star or (makes_buffer and item.value is shape):
                self._used_as_buffer(item.value)
        maker, function = self._script_maker(node.func), value_of(node, "func", 0)
        variable = self.facts.uses.get(function) if function else None
        if maker and variable and variable.function:
            self.applied[variable.function] = maker
        elif maker and function and not argument(node, "s_tir"):
            self.facts.unseen.append(node)

    def _script_maker(self, decorator: cst.BaseExpression) -> cst.BaseExpression | None:
        """The name `T.prim_func` or `T.macro` that a decorator comes down to."""
        decorator = self.facts.decorator_name(decorator)
        return decorator if self.facts.member(decorator) in MAKES_SCRIPT else None

    def _is_untraced(self, decorator: cst.BaseExpression) -> bool:
        """Whether this looks like an old kernel's decorator, from a place that cannot be read."""
        if isinstance(decorator, cst.Call) and argument(decorator, "s_tir"):
            return False
        name = self.facts.decorator_name(decorator)
        if code(name).rpartition(".")[2] != "prim_func" or self.facts.member(name):
            return False
        root = self.facts.root(name)
        if root is None:
            return any(not member_of(source[:-1]) for source, _ in self.stars)
        # `import other.language as T` names another language, and a parameter is the caller's.
        return isinstance(root.origin, cst.ImportFrom) or bool(root.value and not root.path)

    def visit_Name(self, node: cst.Name) -> bool:
        self.facts.names.add(node.value)
        if variable := self._look_up(node.value):
            self.facts.uses[node] = variable
        return False

    def visit_Attribute(self, node: cst.Attribute) -> bool:
        node.value.visit(self)
        if member := self.facts.member(node):
            self.facts.dialects.add(member.partition(".")[0])
        return False

    def visit_Arg(self, node: cst.Arg) -> bool:
        node.value.visit(self)
        return False

    def visit_NamedExpr(self, node: cst.NamedExpr) -> bool:
        node.value.visit(self)
        self._bind(node.target, node.value)
        return False

    def visit_Lambda(self, node: cst.Lambda) -> bool:
        self._function(node.params, node.body, _Scope(self.scope))
        return False

    def _comprehension(self, node: cst.BaseSimpleComp | cst.DictComp) -> bool:
        outer = self.scope
        loop: cst.CompFor | None = node.for_in
        while loop:
            loop.iter.visit(self)
            self.scope = _Scope(self.scope)
            self._bind(loop.target, None)
            self._visit(*loop.ifs)
            loop = loop.inner_for_in
        self._visit(*((node.key, node.value) if isinstance(node, cst.DictComp) else (node.elt,)))
        self.scope = outer
        return False

    visit_ListComp = visit_SetComp = visit_GeneratorExp = visit_DictComp = _comprehension

    # Statements

    def _import(self, node: cst.Import | cst.ImportFrom) -> bool:
        paths = []
        if isinstance(node.names, cst.ImportStar):
            paths.append(_source(node).removesuffix("."))
            self.stars.append((_source(node), node))
        for alias, path in imported(node):
            paths.append(path)
            name = alias.evaluated_alias or code(split_attributes(alias.name)[0])
            if isinstance(node, cst.Import) and not alias.asname:
                path = name
            if followed := self.facts.elsewhere(path):
                paths.append(followed)
                self._define(name, Variable(name, path=followed, origin=node, is_indirect=True))
            else:
                unaliased = not alias.asname
                self._define(name, Variable(name, path=path, origin=node, unaliased=unaliased))
        self.facts.dialects.update(member_of(path).partition(".")[0] for path in paths)
        return False

    visit_Import = visit_ImportFrom = _import

    def visit_ExceptHandler(self, node: cst.ExceptHandler) -> bool:
        # A fallback such as `T = None`, or the old import after the new, does not rebind.
        before = {name: v for name, v in self.scope.names.items() if v.path}
        self._visit(node.type, node.body)
        for name, variable in before.items():
            if member_of(self.scope.names[name].path) != "tirx":
                self.scope.names[name] = variable
        return False

    def visit_Assign(self, node: cst.Assign) -> bool:
        node.value.visit(self)
        for target in node.targets:
            self._bind(target.target, node.value)
        return False

    def visit_AnnAssign(self, node: cst.AnnAssign) -> bool:
        self._visit(node.annotation, node.value)
        if node.value:
            self._bind(node.target, node.value)
        return False

    def visit_AugAssign(self, node: cst.AugAssign) -> bool:
        self._visit(node.target, node.value)
        if self.scope.script and isinstance(node.target, cst.Name):
            self._bind(node.target, None)
        return False

    def visit_Return(self, node: cst.Return) -> None:
        if self.scope.owner and node.value:
            self.scope.owner.results.append(node.value)

    def visit_For(self, node: cst.For) -> bool:
        node.iter.visit(self)
        self._suite(node.body, node.target)
        self._suite(node.orelse)
        return False

    def _branches(self, node: cst.If | cst.While) -> bool:
        node.test.visit(self)
        self._suite(node.body)
        self._suite(node.orelse)
        return False

    visit_If = visit_While = _branches

    def visit_With(self, node: cst.With) -> bool:
        outer = self.scope
        for item in node.items:
            item.item.visit(self)
            if outer.script:
                self._push(flattened=opens_no_scope(self.facts, item))
            if item.asname:
                self._bind(item.asname.name, item.item)
        node.body.visit(self)
        self.scope = outer
        return False

    def visit_ClassDef(self, node: cst.ClassDef) -> bool:
        self._visit(*node.decorators, *node.bases, *node.keywords)
        outer, self.scope = self.scope, _Scope(self.scope, is_class=True)
        node.body.visit(self)
        self.scope = outer
        self._bind(node.name, None)
        return False

    def visit_FunctionDef(self, node: cst.FunctionDef) -> bool:
        self._visit(*node.decorators, node.returns)
        for decorator in node.decorators:
            if maker := self._script_maker(decorator.decorator):
                self.facts.scripts[node] = maker
            elif self._is_untraced(decorator.decorator):
                self.facts.untraced.append(decorator)
        variable = Variable(node.name.value, Kind.OTHER, function=node)
        script = node in self.facts.scripts
        self._function(node.params, node.body, _Scope(self.scope, script, owner=variable))
        self._define(variable.name, variable)
        return False

    def _function(self, params: cst.Parameters, body: cst.CSTNode, inner: _Scope) -> None:
        parameters = [child for child in params.children if isinstance(child, cst.Param)]
        for parameter in parameters:
            self._visit(parameter.annotation, parameter.default)
        outer, self.scope = self.scope, inner
        for parameter in parameters:
            variable = Variable(parameter.name.value, value=parameter.default)
            if parameter.default and self.facts.member(parameter.default):
                variable.path = self.facts.path(parameter.default)
            if parameter.annotation:
                variable.kind = self._parameter_kind(parameter.annotation.annotation)
            self._define(variable.name, variable)
        body.visit(self)
        self.scope = outer

    def _parameter_kind(self, annotation: cst.BaseExpression) -> Kind:
        member = self.facts.member(annotation)
        if member == "tir.Buffer" or self.facts.kinds[annotation] is Kind.BUFFER:
            return Kind.BUFFER
        return Kind.SCALAR if member.startswith("tir.") else Kind.UNKNOWN
