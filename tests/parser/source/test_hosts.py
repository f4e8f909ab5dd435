"""Real hosts, each in a process of its own."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

IMPORT = "from showing import show\n"


def kernel(value, statement="return"):
    return f"@show\ndef f(a: int):\n    {statement} {value}\n"


@pytest.fixture
def needs(require):
    return lambda *names: [require(find_spec(name), f"{name} is not installed") for name in names]


def test_dash_c(host):
    assert host.python("-Bc", IMPORT + kernel(1), "argument") == ["4: return 1"]


def test_input_from_a_file_is_read_again(host):
    with host.write("job.txt", IMPORT + kernel(1)).open() as job:
        assert host.python("-", stdin=job) == ["4: return 1"]


def test_input_from_a_pipe_is_refused(host):
    (shown,) = host.python("-", input=IMPORT + kernel(1))
    assert shown.startswith("refused: source code not available for `f` (<stdin>, line 2)")


def test_the_line_based_prompt(host, needs):
    needs("readline")
    ours, theirs = os.openpty()
    host.env.update(TERM="dumb", PYTHON_BASIC_REPL="1")
    entries = [
        IMPORT,
        "def build():\n    @show\n    def g(): return 7\n",
        *(kernel("= 1", f"x: {name}") for name in ("int", "str")),
        "build()\nraise SystemExit",
    ]
    os.write(ours, "\n".join(entries).encode() + b"\n")
    try:
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
        subprocess.run([sys.executable, "-q"], env=host.env, timeout=60, check=True, **streams)
    finally:
        os.close(ours)
        os.close(theirs)
    assert host.shown() == ["3: x: int = 1", "3: x: str = 1", "3: return 7"]


def test_a_console(host):
    host.write("typed.txt", IMPORT + kernel(1) + "\n" + kernel(2) + "\n")
    shown = host.run("""\
        import code
        console = code.InteractiveConsole()
        for line in open("typed.txt"):
            console.push(line.rstrip("\\n"))
    """)
    assert shown == ["3: return 1", "3: return 2"]


def test_an_interpreter_with_its_default_file_name(host):
    host.write("typed.txt", IMPORT + kernel(1))
    shown = host.run("""\
        import code
        code.InteractiveInterpreter().runsource(open("typed.txt").read(), symbol="exec")
    """)
    assert shown == ["4: return 1"]


def test_exec_of_a_file_or_of_dedented_text(host):
    host.write("job.py", IMPORT + kernel(1))
    shown = host.run("""\
        import textwrap
        exec(open("job.py").read())
        exec(textwrap.dedent('''
            @show
            def g(): return 2
        '''))
    """)
    assert shown == ["4: return 1", "3: return 2"]


def test_doctest(host):
    example = ">>> " + kernel(1).rstrip().replace("\n", "\n... ")
    host.write("guide.txt", f">>> {IMPORT}{example}\n")
    assert host.python("-m", "doctest", "guide.txt") == ["3: return 1"]


def test_a_zip_archive_and_a_change_of_directory(host):
    host.write("lib/packed.py", IMPORT + kernel(1))
    host.write("jobs/job.py", IMPORT + "import os; os.chdir('jobs')\n" + kernel(2))
    shown = host.run("""\
        import runpy, shutil, sys
        sys.path.insert(0, shutil.make_archive("bundle", "zip", "lib"))
        shutil.rmtree("lib")
        import packed
        runpy.run_path("jobs/job.py")
    """)
    assert shown == ["4: return 1", "5: return 2"]


@pytest.mark.parametrize("option", ["-O", "-OO", "-Xno_debug_ranges"])
def test_interpreter_options(host, option):
    host.write("job.py", IMPORT + kernel(1, '"doc"; assert a; return'))
    assert host.python(option, "job.py") == ["4: return 1"]


def test_pytest_may_rewrite_the_definition(host):
    host.write(
        "test_it.py",
        """\
        from showing import show
        def test_it(n=3):
            assert n
            @show
            def f(a: (n, -1), b=2):
                assert a[0] < 2 * 3 and not a.size, "message"
                assert (
                    a is not None
                ), b
                return n
        """,
    )
    assert host.python("-m", "pytest", "-q", "test_it.py") == ["10: return n {'n': 3}"]


def test_typeguard_may_rewrite_the_definition(host, needs):
    needs("typeguard")
    host.write(
        "checked.py",
        """\
        from showing import show
        def build(n: int) -> object:
            @show
            def f(a: list[int], b: "str" = "") -> int:
                total: int = 0
                total += a[0]
                return total + n
        """,
    )
    program = "import typeguard\ntypeguard.install_import_hook('checked')\n"
    assert host.run(program + "import checked\nchecked.build(2)") == [
        "7: return total + n {'n': 2}"
    ]


HOOK = """\
import ast, sys
from importlib.machinery import SourceFileLoader

class Tracing(ast.NodeTransformer):
    def visit_FunctionDef(self, node):
        self.generic_visit(node)
        node.body.insert(0, ast.parse("__trace = len(__name__)").body[0])
        return node

    def visit_Return(self, node):
        traced = ast.parse("(lambda value, *_: value)(0, __trace)").body[0].value
        traced.args[0] = node.value
        return ast.copy_location(ast.Return(traced), node)

def source_to_code(self, data, path, *_, **__):
    tree = ast.parse(data)
    tree = Tracing().visit(tree) if path.endswith("traced.py") else tree
    return compile(ast.fix_missing_locations(tree), path, "exec")

from showing import show
SourceFileLoader.source_to_code = source_to_code
import traced
"""


@pytest.mark.parametrize("is_edited", [False, True])
def test_any_import_hook_may_rewrite_a_file_that_has_not_changed(host, is_edited):
    host.write("traced.py", IMPORT + "def build():\n    @show\n    def f(a):\n        return a + 2")
    edit = "text = open('traced.py').read(); open('traced.py', 'w').write(text.replace('+', '-'))\n"
    (shown,) = host.run(HOOK + edit * is_edited + "traced.build()")
    assert "a tool has rewritten" in shown if is_edited else shown == "5: return a + 2"


def test_under_pytest_an_edit_after_collection_does_not_get_through(host):
    host.write(
        "test_it.py",
        """\
        import irloom.script
        from showing import show
        def test_it():
            text = open(__file__).read()
            open(__file__, "w").write(text.replace("x: " + "int", "x: str"))
            @show
            def f(a):
                assert a
                x: int = 1
        """,
    )
    assert host.python("-m", "pytest", "-q", "test_it.py") == ["9: x: int = 1"]


def test_bytecode_that_was_cached_without_columns(host):
    host.env.pop("PYTHONDONTWRITEBYTECODE", None)
    host.env["PYTHONPYCACHEPREFIX"] = str(host.folder / "cache")
    factory = "def build(n):\n    @show\n    def g(a: (n, 2), b=n):\n        return a.f(\n  n)\n"
    host.write("job.py", IMPORT + kernel(1) + factory + "build(3)\nshow(lambda: 0) if 0 else 0")
    first = host.python("-Xno_debug_ranges", "-c", "import job")
    assert first == ["4: return 1", "8: return a.f(n) {'n': 3}"]
    assert host.python("-c", "import job") == first * 2


def test_a_file_with_magic_lines_that_an_editor_runs(host):
    host.write("cells.py", IMPORT + "%matplotlib inline\nif 1:\n    files = !ls\n" + kernel(1))
    shown = host.run("""\
        import re
        def compiled(path):
            return compile(re.sub(r"[%!].*", "print()", open(path).read()), path, "exec")
        exec(compiled("cells.py"), {})
    """)
    assert shown == ["7: return 1"]


@pytest.mark.parametrize(
    "running",
    [
        "for cell in cells: exec(cell, vars(book))",
        "exec(compile('# joined\\n' + '\\n\\n'.join(cells), book.__file__, 'exec'), vars(book))",
    ],
)
def test_a_notebook_that_is_imported_as_a_module(host, running):
    sources = [IMPORT, "def build():\n    @show\n    def f(): x: int = 4\n"]
    cells = [{"cell_type": "code", "source": each.splitlines(True)} for each in sources]
    host.write("book.ipynb", json.dumps({"cells": cells}, indent=1))
    (shown,) = host.run(f"""\
        import json, types
        def load(book):
            book.__file__ = "book.ipynb"
            cells = ["".join(cell["source"]) for cell in json.load(open(book.__file__))["cells"]]
            {running}
            return book
        load(types.ModuleType("book")).build()
    """)
    assert shown.endswith(": x: int = 4")


def test_a_cells_factory_runs_in_another_process_and_takes_only_definitions_along(host, needs):
    needs("IPython", "cloudpickle")
    cell = (
        "from irloom.script import tirx as T\nimport cloudpickle\npassword = 'hunter2'\n"
        "def trial(n):\n    @T.prim_func\n    def k(A: T.Buffer((n,), 'int64')):\n"
        "        x: T.int64 = 3\n        A[0] = x\n    return k\n"
        "open('task', 'wb').write(cloudpickle.dumps(trial))"
    )
    host.run(
        f"import IPython\nIPython.InteractiveShell.instance().run_cell({cell!r}).raise_error()"
    )
    assert b"hunter2" not in (host.folder / "task").read_bytes()
    host.run("""\
        import pickle
        kernel = pickle.load(open("task", "rb"))(5)
        assert (kernel.params[0].ty.shape[0].value, kernel.span.line) == (5, 6)
    """)


def test_coverage(host, needs):
    needs("coverage")
    host.write(
        "job.py",
        IMPORT + "def build(n, m):\n    @show\n    def f(a: 'n'): pass\n    return m\nbuild(1, 2)",
    )
    assert host.python("-m", "coverage", "run", "job.py") == ["4: pass {'n': 1}"]


def test_threads_that_parse_at_once(host):
    shown = host.run("""\
        import gc, sys
        from concurrent.futures import ThreadPoolExecutor
        from showing import show

        sys.setswitchinterval(1e-6)
        gc.callbacks.append(lambda *_: sum(range(200)))  # Lets threads switch inside `ast.parse`.

        def work(n):
            text = "x = [[[1, 2], 3], 4]\\n" * 200 + f"@show\\ndef f(): return {n}"
            exec(text, {"show": show})

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(work, range(12)))
    """)
    assert sorted(shown) == sorted(f"202: return {n}" for n in range(12))


def test_a_jupyter_kernel(host, needs):
    needs("ipykernel", "nbclient")
    cells = [
        IMPORT + "import math\n@show\ndef f(): return math.pow(2, y=3)",
        "import asyncio\n%pwd\nawait asyncio.sleep(0)\n" + kernel(2),
        "%%time\n" + kernel("= 3", "x: int"),
        "%%time\n" + kernel("= 3", "x: str"),
        "%%time\ndef build():\n    @show\n    def g(): return 4",
        "build()",
        "# \f\n" + kernel(5),
    ]
    host.write("cells.json", json.dumps(cells))
    shown = host.run("""\
        import json
        from nbclient import NotebookClient
        from nbformat import v4

        cells = [v4.new_code_cell(text) for text in json.load(open("cells.json"))]
        NotebookClient(v4.new_notebook(cells=cells), kernel_name="python3").execute()
    """)
    assert shown[:-1] == [
        "4: return math.pow(2, y=3)",
        "6: return 2",
        "3: x: int = 3",
        "3: x: str = 3",
        "3: return 4",
    ]
    assert shown[-1].endswith(": return 5")


def test_autoreload(host, needs):
    needs("IPython")
    host.write("lib.py", IMPORT + "def build():\n    @show\n    def f(): x: int = 1\n")
    shown = host.run("""\
        import os, pathlib, time
        from IPython.core.interactiveshell import InteractiveShell

        shell = InteractiveShell.instance()
        for cell in "%load_ext autoreload", "%autoreload 2", "import lib", "lib.build()":
            shell.run_cell(cell).raise_error()
        path = pathlib.Path("lib.py")
        path.write_text(path.read_text().replace("int", "str"))
        os.utime(path, (time.time() + 5,) * 2)
        shell.run_cell("lib.build()").raise_error()
    """)
    assert [line.partition(": ")[2] for line in shown] == ["x: int = 1", "x: str = 1"]


def test_a_sphinx_gallery(host, needs):
    needs("sphinx_gallery")
    blocks = "".join(f"# %%\n# Text.\n\n{kernel(value)}" for value in (1, 2))
    factory = "def make():\n    @show\n    def g(): x: int = 3\n"
    blocks += f"# %%\n# Text.\n\n{factory}# %%\n# Text.\n\nmake()\n"
    host.write("examples/plot_it.py", f'"""\nTitle\n=====\n"""\n{IMPORT}{blocks}')
    host.write("examples/GALLERY_HEADER.rst", "Gallery\n=======\n")
    host.write("docs/index.rst", ".. toctree::\n\n   auto_examples/index\n")
    host.write(
        "docs/conf.py",
        """\
        extensions = ["sphinx_gallery.gen_gallery"]
        sphinx_gallery_conf = {"image_scrapers": (), "reset_modules": ()}
        """,
    )
    shown = host.python("-m", "sphinx", "-q", "-b", "dummy", "docs", "built")
    assert shown == ["11: return 1", "17: return 2", "23: x: int = 3"]


@pytest.mark.parametrize(("held", "outcome"), [("int", "4: x: int = 3"), ("str", "refused")])
def test_a_factory_from_an_earlier_block_must_be_as_the_file_has_it(host, held, outcome):
    first = IMPORT + "def make():\n    @show\n    def g(): x: {} = 3\n"
    host.write("cells.py", first.format("int") + "make()\n")
    (shown,) = host.run(f"""\
        def run(blocks, names):
            for block in blocks:
                exec(compile(block, "cells.py", "exec"), names)
        run([{first.format(held)!r}, "\\n" * 4 + "make()"], {{}})
    """)
    assert shown.startswith(outcome)


def test_marimo_and_its_private_names(host, needs):
    needs("marimo")
    shown = host.run("""\
        import marimo
        app = marimo.App()

        @app.cell
        def _():
            from showing import show
            shared = 1
            return shared, show

        @app.cell
        def _(shared, show):
            _own = 2
            @show
            def _f(a: (_own,)):
                return [_own + shared for _ in a][0]
            return

        app.run()
    """)
    (line,) = shown
    statement, _, names = line.partition(" {")
    assert statement == "15: return [_own + shared for _ in a][0]"
    assert eval("{" + names) == {"_own": 2, "shared": 1}


def test_a_wrapper_that_an_import_hook_adds_is_not_the_definition(host):
    host.write("wrapped.py", IMPORT + kernel(1))
    shown = host.run("""\
        import ast, builtins, functools, showing
        from importlib.machinery import SourceFileLoader

        def checked(function):
            return functools.wraps(function)(lambda *args: function(*args))

        def source_to_code(self, data, path, *_, **__):
            tree = ast.parse(data)
            if path.endswith("wrapped.py"):
                tree.body[-1].decorator_list.append(ast.Name("checked", ast.Load()))
            return compile(ast.fix_missing_locations(tree), path, "exec")

        builtins.checked, SourceFileLoader.source_to_code = checked, source_to_code
        from irloom.parser import locate
        showing.show = locate
        import wrapped
        showing.log(wrapped.f.tree.name)
    """)
    assert shown == ["f"]


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs lazy imports")
@pytest.mark.parametrize("mode", ["normal", "all"])
def test_a_lazy_import_is_carried_out_when_a_definition_reads_it(host, mode):
    host.write("options.py", "FAST, STEP = False, 3")
    host.write(
        "job.py",
        """\
        from irloom.script import tirx as T
        lazy from options import FAST, STEP
        lazy import absent

        @T.inline
        def step():
            return STEP

        @T.prim_func
        def kernel(A: T.Buffer((1,), "int32")):
            A[0] = absent.value if FAST else step()

        import showing
        showing.log(kernel.body)
        """,
    )
    assert host.python(f"-Xlazy_imports={mode}", "job.py") == ["A[0] = 3"]
