"""A definition sees the names that Python would give it, and keeps nothing else alive."""

import gc
import sys
import weakref

import pytest

from irloom.parser import locate

since_3_12 = pytest.mark.skipif(sys.version_info < (3, 12), reason="needs type parameters")


@pytest.mark.parametrize(
    ("header", "annotation"),
    [("", "(n, 1)"), ("", "'n * 2'"), ("from __future__ import annotations", "(n, 1)")],
)
def test_a_name_that_only_an_annotation_uses_comes_from_the_factory(load, header, annotation):
    module = load(f"""{header}\nn = 9
def outer(n):
    def inner():
        class Holder:
            @locate
            def f(a: {annotation}): pass
        return Holder.f
    return inner()
""")
    found = module.outer(4)
    assert found.signature_names == {"n": 4}
    assert found.annotations == ({} if header else {"a": eval(annotation, {"n": 4})})


def test_a_callers_locals_do_not_leak_in(load):
    module = load("""
        size = 1
        def build():
            @locate
            def f(a: "size"): return size
            return f
        def caller(size):
            return build()
    """)
    assert module.caller(9).names == {"size": 1}


def test_a_name_whose_frame_is_gone_is_lost_and_no_global_stands_in(load):
    module = load("""
        n = 9
        def build(n, earlier=None):
            def f(a: "n"): pass
            return locate(earlier) if earlier else f
    """)
    for found in locate(module.build(1)), module.build(2, module.build(1)):
        assert (found.names, found.lost) == ({}, {"n"})


def test_a_plain_call_in_the_defining_frame_sees_its_names(load):
    module = load("""
        def build(n):
            def f(a: "n"): pass
            return locate(f)
    """)
    assert module.build(3).names == {"n": 3}


def test_a_variable_that_is_not_bound_yet_is_lost(load):
    module = load("""
        late = 9
        def build():
            @locate
            def f(): return late
            late = 1
            return f
    """)
    assert (module.build().names, module.build().lost) == ({}, {"late"})


def test_class_level_names_reach_the_signature_and_not_the_body(load):
    module = load("""
        SIZE, _Holder__hidden = 9, 5
        class Holder:
            SIZE = 4
            @locate
            def f(a: "SIZE"): return SIZE + __hidden
    """)
    assert module.Holder.f.names == {"SIZE": 9, "__hidden": 5}
    assert module.Holder.f.signature_names["SIZE"] == 4


def test_global_declarations_and_comprehensions_bind_nothing_in_a_factory(load):
    module = load("""
        n, k = 1, 2
        def outer(n):
            def inner():
                global n
                [k for k in range(3)]
                @locate
                def f(a: "n, k"): pass
                return f
            return inner()
    """)
    assert module.outer(9).names == {"n": 1, "k": 2}


def test_names_are_a_snapshot_of_what_is_mentioned(load):
    module = load("""
        used, unused, größe, ﬁt = 1, 2, 3, 4
        @locate
        def f():  # unused
            return used + größe + ﬁt + len("")
        used = 9
    """)
    assert module.f.names == {"used": 1, "größe": 3, "fit": 4}


def test_a_class_sees_its_factorys_names(load):
    module = load("""
        def build(n, m):
            @locate
            class C:
                size = n
                def f(self): return m
            return C
    """)
    assert module.build(1, 2).names == {"n": 1, "m": 2}


def test_the_locals_given_to_exec_reach_a_signature():
    text, own = "@locate\ndef f(a: 'n'): return n + k", {"n": 3, "k": 4}
    exec(text, {"locate": locate, "n": 9}, own)
    assert (own["f"].signature_names, own["f"].names) == ({"n": 3, "k": 4}, {"n": 9, "k": 4})


@since_3_12
def test_type_parameters_shadow_globals(load):
    module = load("""
        M = N = K = 9
        def build[K]():
            class Holder[M]:
                @locate
                def f[N](a: "M, N, K"): pass
            return Holder.f
    """)
    names = module.build().signature_names
    assert {name: value.__name__ for name, value in names.items()} == {n: n for n in "MNK"}


@pytest.mark.skipif(sys.version_info < (3, 14), reason="needs lazy annotations")
def test_lazy_annotations_that_fail_are_left_to_the_parser_with_their_names(load):
    module = load("""
        def build(n):
            class Holder:
                k = 2
                def f(a: (n, k, nowhere)): pass
            return Holder.f
    """)
    found = locate(module.build(4))
    assert (found.annotations, found.signature_names) == ({}, {"n": 4, "k": 2})


def test_locating_keeps_no_local_alive_even_in_the_running_frame():
    class Weights: ...

    gc.disable()
    try:
        size, weights = 4, Weights()
        alive = weakref.ref(weights)

        @locate
        def f(a: "size"): ...

        del weights
        assert alive() is None
        assert f.names == {"size": size}
    finally:
        gc.enable()


@pytest.mark.parametrize("gap", [" ", "\t", " \\\n"])
def test_a_name_that_starts_with_the_functions_own_is_seen(load, gap):
    module = load(f"f_size = 4\n@locate\ndef{gap}f(a):\n    return f_size\n")
    assert module.f.names == {"f_size": 4}
