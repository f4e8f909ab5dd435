"""The explore page, in a real browser."""

import runpy

import pytest

from irloom.script import parse

KERNEL = """\
@T.prim_func
def scale(A: T.Buffer((4,), "float32"), B: T.Buffer((4,), "float32")):
    for i in range(4):
        B[i] = (A[i] *
                2.0)
        B[i] += T.exp(A[i])
"""
GRAPH = """\
@R.function
def main(x: R.Tensor((2, 3), "float32")):
    with R.dataflow():
        y = R.nn.relu(x + x)
        R.output(y)
    return y
"""
HOSTILE = "</script></pre><img src=x onerror=alert(1)>\"'&amp;<!--{title}"
WHITE, DARK = "rgb(255, 255, 255)", "rgb(21, 24, 30)"


def test_pointing_at_source_marks_the_innermost_node_in_the_ir(tab):
    tab.explore(parse(KERNEL, filename="scale.py"))
    tab.hover("Source", "T.exp(A[i])")
    assert tab.marked("IR") == ["T.exp(A[i])"]
    assert tab.status() == "Call at scale.py:6:17"
    tab.hover("Source", "T.exp(A[i])", "A")
    assert tab.marked("IR") == tab.marked("Source") == ["A[i]"]


def test_pointing_at_ir_marks_source_that_spans_lines(tab):
    tab.explore(parse(KERNEL))
    tab.hover("IR", "* T.float32")
    assert tab.marked("Source") == ["A[i] *\n                2.0"]


def test_a_loop_stands_out_from_its_body(tab):
    tab.explore(parse(KERNEL))
    tab.hover("IR", "for i")
    assert tab.marked("Source") == ["for i in range(4):"]
    assert tab.marked("Source", "body")[0].endswith("B[i] += T.exp(A[i])")


def test_a_definition_marks_every_use(tab):
    tab.explore(parse(KERNEL))
    tab.hover("Source", "i in range")
    assert tab.marked("IR") == ["i"] * 6


def test_relax_is_linked_too(tab):
    tab.explore(parse(GRAPH))
    tab.hover("IR", "R.add(")
    assert tab.marked("Source") == ["x + x"]


def test_the_keyboard_walks_either_side(tab):
    tab.explore(parse(KERNEL))
    for key in ("Tab", "ArrowDown"):
        tab.page.keyboard.press(key)
    assert tab.marked("IR") == ["for i in range(4):"]
    tab.page.keyboard.press("ArrowRight")
    assert set(tab.marked("IR")) == {"i"}
    for key in ("Tab", "End"):
        tab.page.keyboard.press(key)
    assert tab.marked("Source") == ["B[i] += T.exp(A[i])"]
    tab.page.keyboard.press("ArrowUp")
    assert tab.marked("Source")[0].startswith("B[i] = (")
    tab.page.keyboard.press("Escape")
    assert tab.marked("Source") == tab.marked("IR") == []


def test_an_expansion_leads_to_its_text_in_another_file_and_to_its_call(tab, tmp_path):
    head = "from irloom.script import tirx as T\n" + "# padding\n" * 500
    helper = "@T.inline\ndef clear(A, i):\n    '''Doc.'''\n    A[i] = 7\n"
    (tmp_path / "helpers.py").write_text(head + helper)
    kernel = "@T.prim_func\ndef f(X: T.Buffer((2,), 'int32')):\n    clear(X, 0)\n    clear(X, 1)\n"
    (tmp_path / "main.py").write_text(head + kernel + "# padding\n" * 500)
    names = runpy.run_path(str(tmp_path / "helpers.py"))
    tab.explore(runpy.run_path(str(tmp_path / "main.py"), {"clear": names["clear"]})["f"])
    rows = tab.pane("Source").locator(".ir-row").all_text_contents()
    assert "".join(rows) == kernel + helper
    tab.hover("IR", "X[1] = 7", "=")
    assert tab.marked("Source") == ["A[i] = 7"]
    assert tab.marked("Source", "call") == ["clear(X, 1)"]
    assert tab.status() == "BufferStore at helpers.py:505:5, expanded from main.py:505:5"
    tab.hover("Source", "clear(X, 0)")
    assert tab.marked("IR") == ["X[0] = 7"]
    tab.hover("Source", "A[i] = 7", "=")
    assert tab.marked("IR") == ["X[0] = 7", "X[1] = 7"]


def test_wide_and_control_characters_shift_nothing(tab):
    text = (
        "@T.prim_func\ndef f(A: T.Buffer((2,), 'int32')):\n\t# 🙂 \f \x1b 漢字\n"
        "\tA[0] = T.call_extern('int32', '🙂🙂', A[1] + 3)\n"
    )
    tab.explore(parse(text, filename="f.py"))
    for side in ("Source", "IR"):
        tab.hover(side, "+ 3")
        assert tab.marked("Source") == tab.marked("IR") == ["A[1] + 3"]
    assert tab.status() == "Add at f.py:4:38"


@pytest.mark.parametrize("inline", [False, True])
def test_users_text_stays_text(tab, inline):
    text = f"@T.prim_func\ndef f():\n    # {HOSTILE}\n    T.call_extern('int32', {HOSTILE!r})\n"
    function = parse(text, filename=f"{HOSTILE}\udcff").replace(name=f"</title>{HOSTILE}")
    tab.display(function.explore(), function) if inline else tab.explore(function)
    tab.hover("IR", "T.call_extern")
    assert tab.marked("Source") == [f"T.call_extern('int32', {HOSTILE!r})"]
    assert tab.page.locator("header").first.get_attribute("title") == f"{HOSTILE}\ufffd"
    assert tab.page.locator("img").count() == 0
    assert tab.page.locator("script").count() == 1


def test_several_explorers_share_a_page(tab):
    kernel = parse(KERNEL).explore()
    tab.display(kernel, parse(GRAPH).explore(), kernel)
    tab.hover("IR", "T.exp", nth=2)
    assert [tab.marked("Source", nth=nth) for nth in range(3)] == [[], [], ["T.exp(A[i])"]]
    tab.hover("IR", "R.add(", nth=1)
    assert [tab.marked("Source", nth=nth) for nth in range(3)] == [[], ["x + x"], []]


@pytest.mark.parametrize(
    ("system", "body", "expected"),
    [
        ("light", "", WHITE),
        ("dark", "", DARK),
        ("light", 'data-jp-theme-light="false"', DARK),
        ("dark", 'data-jp-theme-light="true"', WHITE),
        ("light", 'class="vscode-dark"', DARK),
        ("dark", 'class="vscode-light"', WHITE),
    ],
)
def test_the_theme_is_the_hosts_or_else_the_systems(tab, system, body, expected):
    tab.page.emulate_media(color_scheme=system)
    tab.display(parse(KERNEL), parse(KERNEL).explore(), body=body)
    backgrounds = "all => all.map((each) => getComputedStyle(each).backgroundColor)"
    assert tab.page.locator(".irloom").evaluate_all(backgrounds) == [expected] * 2


def test_the_other_side_of_a_long_function_scrolls_into_view(tab):
    stores = "".join(f"    A[{k}] = A[{k}] + {k + 1}\n" for k in range(1500))
    tab.explore(parse(f"@T.prim_func\ndef f(A: T.Buffer((1500,), 'int32')):\n{stores}"))
    tab.hover("Source", "+ 1401")
    assert tab.marked("IR") == ["A[1400] + 1401"]
    box = tab.pane("IR").locator(".ir-row", has_text="+ 1401").bounding_box()
    assert 0 < box["y"] < tab.page.viewport_size["height"]


def test_ir_without_spans_says_so(tab):
    tab.explore(parse(KERNEL, track_span=False))
    tab.hover("IR", "T.exp")
    tab.pane("Source").press("ArrowDown")
    assert "no source text" in tab.pane("Source").text_content()
    assert tab.marked("IR") == []
