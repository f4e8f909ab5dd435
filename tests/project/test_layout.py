"""The package's structure: what is shipped, what imports what, and what importing costs."""

import ast
import graphlib
import importlib
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = {
    "ir": set(),
    "parser": {"ir"},
    "exchange": {"ir"},
    "runtime": {"ir", "exchange"},
    "capture": {"ir", "parser", "runtime"},
    "script": {"ir", "parser", "runtime", "exchange"},
    "tools": {"ir", "parser", "runtime", "exchange", "script"},
}
PUBLIC = ["ir", "parser", "runtime", "script", "tools"]
FILES = [path for layer in LAYERS for path in (ROOT / layer).rglob("*.py")]


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


MODULES = {module_name(path): path for path in FILES}


def imports_of(path):
    """At any depth, and with those that only type checkers follow."""
    package = path.relative_to(ROOT).parts[:-1]
    found = set()
    for statement in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(statement, ast.ImportFrom) and statement.level:
            base = [
                *package[: len(package) - statement.level + 1],
                *filter(None, [statement.module]),
            ]
            for alias in statement.names:
                submodule = ".".join([*base, alias.name])
                found.add(submodule if submodule in MODULES else ".".join(base))
    return found & MODULES.keys()


IMPORTS = {name: imports_of(path) for name, path in MODULES.items()}


def test_imports_run_one_way():
    crossings = {
        (name, other)
        for name, imported in IMPORTS.items()
        for other in imported
        if other.split(".")[0] not in LAYERS[name.split(".")[0]] | {name.split(".")[0]}
    }
    assert crossings == set()


def test_no_import_hides_a_cycle():
    order = list(graphlib.TopologicalSorter(IMPORTS).static_order())
    assert len(order) == len(MODULES)


def test_the_parser_and_the_core_of_the_ir_know_no_dialect():
    dialects = ("ir.tirx", "ir.relax")
    core = [
        name
        for name in MODULES
        if name.startswith(("parser", "ir.")) and not name.startswith(dialects)
    ]
    assert {(n, other) for n in core for other in IMPORTS[n] if other.startswith(dialects)} == set()


def test_the_built_in_dialects_use_what_any_dialect_can():
    def used_by(*folders):
        users = [name for name in MODULES if name.startswith(folders)]
        return {(n, other) for n in users for other in IMPORTS[n] if other.startswith("parser.")}

    assert used_by("script.tirx", "script.relax") == set()
    assert {other for _, other in used_by("capture")} == {"parser.capturing"}
    assert {other for _, other in used_by("script", "tools")} == {"parser.driver"}


def test_importing_the_parser_loads_no_dialect_and_printing_needs_none_imported():
    program = (
        "import sys, irloom.parser\nfrom irloom.ir import Var\nprint(*sys.modules)\n"
        "print(Var('i', 'int64') * 2.0)"
    )
    output = subprocess.check_output([sys.executable, "-P", "-c", program], text=True)
    loaded, printed = output.splitlines()
    assert [name for name in loaded.split() if "tirx" in name or "relax" in name] == []
    assert printed == 'T.Cast("float32", i) * T.float32(2.0)'


def test_an_init_file_holds_names_and_no_logic():
    """A module's `__getattr__` is how a name is loaded late, or a missing one explained."""
    logic = ast.FunctionDef | ast.ClassDef | ast.Lambda | ast.For | ast.While | ast.With | ast.Try

    def found_in(node):
        if isinstance(node, logic):
            return [] if getattr(node, "name", "") in ("__getattr__", "__dir__") else [node.lineno]
        return [line for child in ast.iter_child_nodes(node) for line in found_in(child)]

    inits = {name: path for name, path in MODULES.items() if path.stem == "__init__"}
    found = {name: found_in(ast.parse(path.read_bytes())) for name, path in inits.items()}
    assert {name: lines for name, lines in found.items() if lines} == {}


def test_the_tests_mirror_the_source():
    tests = ROOT / "tests"
    assert {path.parts[len(tests.parts)] for path in tests.rglob("test_*.py")} == {
        *LAYERS,
        "project",
    }


def test_the_prover_of_guards_uses_nothing_of_the_simplifier_that_imitates_tvm():
    """The simplifier assumes that nothing overflows, as TVM does, and a proof may not."""
    prover = [name for name in MODULES if name.startswith("runtime.core")]
    assert {(n, other) for n in prover for other in IMPORTS[n] if "ir.algebra" in other} == set()


def test_every_folder_of_source_is_in_the_list_of_packages():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {".".join(("irloom", *path.parent.relative_to(ROOT).parts)) for path in FILES}
    assert sorted(listed) == sorted(folders | {"irloom"})


@pytest.mark.parametrize("package", ["irloom", *(f"irloom.{layer}" for layer in PUBLIC)])
def test_every_public_name_exists(package):
    module = importlib.import_module(package)
    assert module.__all__
    assert [name for name in module.__all__ if not hasattr(module, name)] == []


def test_parsing_a_kernel_loads_no_heavy_library():
    program = (
        "import sys\nfrom irloom.script import ir, parse, tirx\n"
        "parse('@T.prim_func\\ndef f(A: T.Buffer((2,))):\\n    A[0] = 1').script()\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-P", "-c", program], text=True).split()
    heavy = {"numpy", "libcst", "rich", "llvmlite", "tvm", "irloom.runtime", "irloom.ir.relax"}
    assert "irloom.parser" in loaded
    assert heavy.isdisjoint(loaded)
