"""The decorators, on top of recovery: the right body, names and place, end to end."""

import gc
import linecache
import sys
import types
import weakref

import pytest

from irloom import dims, parse
from irloom.script import DiagnosticError
from irloom.script import ir as I
from irloom.script import tirx as T

IMPORTS = "from irloom.script import ir as I, tirx as T"
TWICE = f"""{IMPORTS}
@I.ir_module
class Mod:
    @T.prim_func
    def main(A: T.Buffer((1,), "int32")):
        A[0] = 11
first = Mod
@I.ir_module()
class Mod:
    @T.prim_func
    def main(A: T.Buffer((1,), "int32")):
        A[0] = 22
@I.ir_module
class Empty:
    pass
"""


def extents(function):
    return list(function.params[0].ty.shape)


@pytest.mark.parametrize("on_disk", [True, False])
def test_namesakes_in_a_stand_in_main_get_their_own_bodies(tmp_path, monkeypatch, on_disk):
    name = str(tmp_path / "job.py")
    if on_disk:
        (tmp_path / "job.py").write_text(TWICE)
    else:
        monkeypatch.setitem(linecache.cache, name, (0, None, TWICE.splitlines(True), name))
    main = types.ModuleType("__main__")
    monkeypatch.setitem(sys.modules, "__main__", main)
    exec(compile(TWICE, name, "exec"), vars(main))
    stores = [module["main"].body for module in (main.first, main.Mod)]
    assert [(each.value.value, each.span.line) for each in stores] == [(11, 6), (22, 12)]
    assert stores[0].span.source_name.name == name
    assert len(main.Empty.functions) == 0


def test_an_empty_class_without_source_is_refused():
    with pytest.raises(OSError, match="source code not available"):
        exec(compile("@I.ir_module\nclass Empty: pass", "<nowhere>", "exec"), {"I": I})


@pytest.mark.parametrize("header", ["", "from __future__ import annotations"])
def test_a_factory_gives_its_argument_and_not_its_callers_local(load, header):
    module = load(f"""{header}\n{IMPORTS}
n, FILL = 9, 11
def build(n):
    @I.ir_module
    class Mod:
        @T.prim_func
        def main(A: T.Buffer((n,), "int32")):
            A[0] = FILL
    return Mod["main"]
def caller(FILL):
    return build(4)
""")
    function = module.caller(66)
    assert (extents(function)[0].value, function.body.value.value) == (4, 11)


def test_a_lost_name_is_an_error_and_not_the_global(load):
    module = load(f"""from __future__ import annotations\n{IMPORTS}
n = 9
def build(n):
    def main(A: T.Buffer((n,), "int32")):
        A[0] = 1
    return main
""")
    with pytest.raises(DiagnosticError) as caught:
        T.prim_func(module.build(4))
    assert [each.span.text for each in caught.value.diagnostics] == ["n"]


def test_defining_frees_the_factorys_locals_at_once():
    class Weights:
        size = 3

    def build():
        used, A, dtype = Weights(), Weights(), Weights()

        @T.prim_func
        def alone(A: T.Buffer((1,), "int32")):
            A[0] = used.size

        @I.ir_module
        class Mod:
            @T.prim_func
            def main(A: T.Buffer((1,), "int32")):
                A[0] = T.Cast(A.dtype, 1)

        return (alone, Mod), [weakref.ref(each) for each in (used, A, dtype)]

    gc.disable()
    try:
        (alone, _), references = build()
        assert [each() for each in references] == [None] * 3
        assert alone.body.value.value == 3
    finally:
        gc.enable()


def test_dims_give_shapes_and_a_sized_one_its_size():
    m, n = dims(sizes=[4, None])

    @T.prim_func
    def clear(A: T.Buffer((m, n), "int32")):
        A[0, 0] = 0

    rows, columns = extents(clear)
    assert (rows.value, columns.name, columns.ty.dtype) == (4, "n", "int64")


def test_dims_work_in_a_parsed_body_and_in_a_helper_that_it_calls():
    def helper():
        k = dims()
        return k

    @T.prim_func
    def clear(a: T.handle):
        m, n = dims()
        k = helper()
        A = T.match_buffer(a, (m, n, k), "int32")
        A[0, 0, 0] = 0

    assert [each.name for each in extents(clear)] == ["m", "n", "k"]


def test_dims_work_in_parsed_text():
    text = """
        m, n = dims()

        @T.prim_func
        def clear(A: T.Buffer((m, n), "int32")):
            A[0, 0] = 0
    """
    assert [each.name for each in extents(parse(text, {"dims": dims}))] == ["m", "n"]
