"""`locate` finds the very definition that it is given."""

import ast
import functools
import gc
import linecache
import weakref

import pytest

from irloom.parser import SourceUnavailableError, locate
from irloom.parser.source import texts


def test_namesakes_are_told_apart_even_when_located_later(load):
    module = load("""
        class Same:
            def method(self): return 1
        first = Same
        class Same:
            borrowed = first.method
            def method(self): return 2
        second = locate(Same)
    """)
    assert locate(module.first).tree.lineno == 2
    assert ast.unparse(locate(module.Same.method).tree.body[0]) == "return 2"
    assert locate(module.Same.borrowed).tree.lineno == 3
    assert module.second.tree.lineno == 5


def test_empty_namesakes_are_found_at_their_decorators(load):
    module = load("""
        found = []
        for _ in range(2):
            @found.append
            @locate
            class Empty: pass
            @found.append
            @locate
            class Empty:
                pass
    """)
    assert [each.tree.lineno for each in module.found] == [6, 9, 6, 9]


def test_a_class_without_methods_is_found_after_its_module_has_run(load):
    module = load("\nclass Outer:\n    class Inner:\n        size = 4\n")
    assert locate(module.Outer.Inner).tree.lineno == 3


@pytest.mark.parametrize(
    "header",
    [
        "if not locate: pass\nelif not locate: pass\nelse:",
        "try: 1 / 0\nexcept KeyError: pass\nexcept ZeroDivisionError:",
        "try: pass\nfinally:",
        "for _ in (): pass\nelse:",
        "match 2:\n case 1: pass\n case 2:",
        "with memoryview(b''):",
    ],
)
def test_a_definition_is_found_in_any_block(load, header):
    module = load(f"\n{header}\n    async def inside(): return 7\n")
    assert ast.unparse(locate(module.inside).tree.body[0]) == "return 7"


def test_lambdas_on_one_line_are_told_apart(load):
    module = load("\none, two, nested = lambda: 1, lambda: 2, lambda: lambda x: x + 3\n")
    found = [module.one, module.two, module.nested, module.nested()]
    written = [ast.unparse(locate(each).tree.body) for each in found]
    assert written == ["1", "2", "lambda x: x + 3", "x + 3"]


def test_wrappers_and_methods_lead_to_their_function():
    class Owner:
        @functools.cache  # noqa: B019
        def cached(self): ...

        @staticmethod
        def static(): ...

    assert locate(Owner().cached).tree.name == "cached"
    assert locate(vars(Owner)["static"]).tree.name == "static"
    assert locate(Owner).filename == __file__


@pytest.mark.parametrize("item", [len, 3, "def f(): pass"])
def test_other_objects_are_a_type_error(item):
    with pytest.raises(TypeError, match="function or a class"):
        locate(item)


@pytest.mark.parametrize("text", ["def f(): pass", "class C: pass"])
def test_a_made_up_file_name_is_refused(text):
    with pytest.raises(OSError, match=r"source code not available .* \(tried linecache"):
        exec(compile(f"@locate\n{text}", "<nowhere>", "exec"), {"locate": locate})


def test_a_class_that_was_never_written_is_refused():
    with pytest.raises(SourceUnavailableError, match="source code not available"):
        locate(type("Made", (), {}))


def test_text_that_only_linecache_has_is_found(monkeypatch):
    text = "@locate\nclass C:\n    pass\n"
    monkeypatch.setitem(linecache.cache, "<made>", (0, None, text.splitlines(True), "<made>"))
    namespace = {"locate": locate}
    exec(compile(text, "<made>", "exec"), namespace)
    assert (namespace["C"].filename, namespace["C"].text) == ("<made>", text)


def test_executed_strings_that_compile_alike_are_told_apart():
    texts = [f"@locate\ndef f():\n    x: {name} = 1\n" for name in ("int", "str")]
    for text in texts:
        namespace = {"locate": locate}
        exec(text, namespace)
        assert namespace["f"].text == text


def test_strings_that_cannot_be_told_apart_are_refused():
    texts = [f"@locate\ndef f():\n    x: {name} = 1\n" for name in ("int", "str")]
    with pytest.raises(SourceUnavailableError, match="several texts"):
        exec(texts[1], {"locate": locate})


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("#", "# coding: latin-1").encode("latin-1"),
        lambda text: text.replace("#", "\f# \u2028 \x1c").encode(),
    ],
)
def test_a_file_gives_the_same_definition_however_it_was_saved(load, saved):
    found = locate(load(saved("#\nif 1:\n\tdef f(é):\n# margin\n\t\treturn é, '''\n é'''\n")).f)
    span = found.source.span(found.tree.body[0].value.elts[1])
    assert (span.line, span.column, span.text) == (5, 13, "'''\n é'''")


def test_old_trees_are_let_go(load):
    first = load("\ndef f(): return 0\n")
    tree = weakref.ref(locate(first.f).tree)
    for number in range(40):
        locate(load(f"\ndef f(): return {number}\n").f)
    gc.collect()
    assert tree() is None
    assert ast.unparse(locate(first.f).tree.body[0]) == "return 0"


def test_a_long_sum_is_no_obstacle(load):
    module = load(f"\n@locate\ndef f(a):\n    return {' + '.join(['a'] * 2000)}\n")
    assert module.f.tree.lineno == 3


FILLER = "".join(f"def other_{k}(a):\n    return a + {k}\n" for k in range(200))


@pytest.mark.parametrize(
    ("definition", "is_parsed_alone"),
    [
        ("@locate\ndef f(\n    a: int,\n):\n    a += 1\n# Note.\n\n    b: int\n", True),
        ("class C:\n    @locate\n    def f(self):\n        return 1\n    x = 1\nf = C.f\n", True),
        ("@locate\nclass f:\n    a: int\n", True),
        ("def make():\n    def f():\n        return 1\n    return locate(f)\nf = make()\n", True),
        ("@locate\ndef f():\n    return 1\n    b: (\nint)\n    c: int\n", None),
        ('@locate\ndef f():\n    return 1\n    """\ndef f(): pass\n"""\n    c: int\n', None),
        ("if True:\n    @locate\n    def f():\n        return 1\n", False),
        ("@(\nlocate)\ndef f():\n    return 1\n", False),
    ],
)
def test_a_definition_in_a_long_file_has_the_tree_that_the_whole_gives(
    load, monkeypatch, definition, is_parsed_alone
):
    whole_parses = []
    tree_of = texts._tree_of
    monkeypatch.setattr(texts, "_tree_of", lambda text: whole_parses.append(1) or tree_of(text))
    found = load("\n" + FILLER + definition + FILLER).f
    (expected,) = (n for n in ast.walk(ast.parse(found.text)) if getattr(n, "name", "") == "f")
    assert ast.dump(found.tree, include_attributes=True) == ast.dump(
        expected, include_attributes=True
    )
    assert is_parsed_alone in (None, not whole_parses)


def test_an_edit_to_a_definition_in_a_long_file_is_noticed(tmp_path):
    text = FILLER + "def f():\n    return 1\n"
    (path := tmp_path / "long.py").write_text(text.replace("return 1\n", "return 2\n"))
    exec(compile(text, path, "exec"), names := {"__file__": str(path)})
    with pytest.raises(SourceUnavailableError, match="has changed"):
        locate(names["f"])
