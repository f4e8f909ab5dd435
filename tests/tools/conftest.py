import io
import json
import sys
import textwrap
from types import SimpleNamespace

import pytest

from irloom.tools.cli import main


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file in the working folder. A list of cells makes a notebook."""
    monkeypatch.chdir(tmp_path)

    def write_file(name, content):
        if isinstance(content, list):
            cells = [{"cell_type": "markdown", "metadata": {}, "source": ["# größe"]}]
            for cell in content:
                lines = textwrap.dedent(cell).lstrip("\n").splitlines(keepends=True)
                cells.append({"cell_type": "code", "metadata": {}, "outputs": [], "source": lines})
            content = json.dumps({"cells": cells, "nbformat": 4}, indent=1, ensure_ascii=False)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def irloom(capsys, monkeypatch):
    """Runs the command in this process."""

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as leaving:
            status = leaving.code
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run
