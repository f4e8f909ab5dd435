"""Checking the definitions of a language that another package installs."""

import json
import os
import subprocess
import sys
import textwrap

import pytest

LANGUAGE = """
from irloom.ir import Node, node
from irloom.parser import Structured, Template, definition, ignored, register_language


@node("toy.Func")
class Func(Node):
    params: tuple = definition()
    body: tuple
    name: str = ignored()


@node("toy.Say")
class Say(Node):
    what: object


class Toy(Structured):
    function = Func

    def define_class(self, definition):
        for field in definition.fields:
            with field:
                field.type
        return Say(definition.name)


class kernel(Template):
    dialect = Toy


def say(what):
    Toy.active().emit(Say(what))


def lazy(function):
    return lambda: function


def record(cls):
    cls.fields = list(cls.__annotations__)
    return cls


toy = register_language("toy", func=Toy, kernel=kernel, say=say, lazy=lazy, record=record)
"""


@pytest.fixture
def checked(write, tmp_path):
    """The errors' codes, and how many definitions were checked, partly checked and skipped."""
    write("site/toys/__init__.py", "from .core import toy, kernel\n")
    write("site/toys/core.py", LANGUAGE)
    write("site/toys-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: toys\nVersion: 1\n")
    write("site/toys-1.dist-info/entry_points.txt", "[irloom.dialects]\ntoy = toys.core:toy\n")
    paths = os.pathsep.join([str(tmp_path / "site"), os.environ.get("PYTHONPATH", "")])

    def run(text):
        write("user.py", textwrap.dedent(text))
        command = [sys.executable, "-m", "irloom", "check", "--format", "json", "user.py"]
        done = subprocess.run(command, env={**os.environ, "PYTHONPATH": paths}, capture_output=True)
        found = json.loads(done.stdout)
        counts = found["checked"], len(found["partly_checked"]), len(found["skipped"])
        return [(each["code"], each["line"]) for each in found["diagnostics"]], *counts

    return run


def test_functions_templates_and_classes_are_checked(checked):
    assert checked("""\
        import toys
        from toys import kernel, toy
        from config import size

        @toys.toy.func
        def plain():
            toys.core.toy.say(one)

        @kernel
        def template(x, *rest, flag=False):
            if flag:
                toy.say(x + size)
            else:
                toy.say()

        @toy.func
        class Pair:
            left: size
            right: two
    """) == ([("undefined-name", 7), ("bad-call", 14), ("undefined-name", 19)], 3, 2, 0)


def test_a_decorator_that_needs_running_code_is_skipped_and_another_name_is_not_ours(checked):
    assert checked("""\
        import toys.core as core

        @core.toy.lazy
        def later():
            pass

        @core.toy.record
        class Pair:
            left: int

        @core.lazy
        def other():
            pass
    """) == ([], 0, 0, 2)
