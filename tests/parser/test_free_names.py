"""Which names syntax binds and reads, with Python's own compiler as the oracle."""

import ast
import symtable

import pytest

from irloom.parser.free_names import assigned_in, bound_names, free_in, free_in_body


@pytest.mark.parametrize(
    "body",
    [
        "a, (b, *c) = d[e] = f.g = h",
        "import a.b, c.d as e",
        "a = [b for c in d if (b := c)]",
        "a = [c for c in c]",
        "a = lambda b=c: (d := b + e)",
        "with a as b, c as (d, e):\n  f: g = b",
        "try:\n  a\n except b as c:\n  d = c",
        "match a:\n  case [b, *c] | {1: b, **c}:\n   d = b\n  case e(f) as g:\n   pass",
        "async def a(b: c = d) -> e:\n  f = b",
    ],
)
def test_a_function_binds_and_reads_the_names_that_python_says(body):
    text = f"def function():\n {body}\n"
    tree = ast.parse(text).body[0]
    code = compile(text, "<test>", "exec").co_consts[0]
    table = symtable.symtable(text, "<test>", "exec").lookup("function").get_namespace()
    # From 3.12 the table also has the targets of comprehensions.
    targets = {n.target.id for n in ast.walk(tree) if isinstance(n, ast.comprehension)}
    assert set(bound_names(*tree.body)) == set(table.get_locals()) - targets
    assert set(table.get_globals()) <= free_in_body(tree)
    assert free_in_body(tree).isdisjoint(set(code.co_varnames) - targets)


def test_names_come_in_the_order_of_the_text_however_long_a_chain_is():
    branches = "".join(f"elif n == {k}:\n x{k} = 1\n" for k in range(1, 900))
    assert assigned_in(ast.parse(f"if n:\n x0 = x0 = 1\n{branches}").body) == tuple(
        f"x{k}" for k in range(900)
    )


def test_the_first_iterable_of_each_comprehension_is_read_once():
    assert free_in([ast.parse("[x for x in " * 60 + "rows" + "]" * 60)]) == {"rows"}
