"""The `irloom` command's arguments."""

from __future__ import annotations

import argparse
import io
import os
import sys
from collections.abc import Sequence

from .. import __version__

_STATUS = """\
exit status:
  0  all is well
  1  there are errors, differences, or things left to convert
  2  the command could not do its work
"""


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        "irloom",
        description="Check, upgrade, print and compare TVMScript. No file is ever run.",
        epilog=_STATUS,
        formatter_class=layout,
    )
    parser.add_argument("--version", action="version", version=f"irloom {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=summary, description=summary, epilog=_STATUS, formatter_class=layout
        )

    check = command("check", "report the mistakes in definitions")
    upgrade = command("upgrade", "rewrite scripts for TVM 0.12-0.23 in the spelling of 0.27")
    for each in (check, upgrade):
        kinds = "a .py, .ipynb or .tvmscript file, a folder, or - for standard input"
        each.add_argument("paths", nargs="+", metavar="PATH", help=kinds)
        jobs = "how many processes to use (default: several for a big tree)"
        each.add_argument("-j", "--jobs", type=_positive, metavar="N", help=jobs)
    formats = ("text", "json", "github")
    check.add_argument("--format", choices=formats, default="text", help="(default: text)")
    check.add_argument(
        "--fix", action="store_true", help="rename old spellings of the same meaning"
    )
    verbose = "say why each definition was skipped or only partly checked"
    check.add_argument("-v", "--verbose", action="store_true", help=verbose)
    upgrade.add_argument("--diff", action="store_true", help="show the changes, and write nothing")
    upgrade.add_argument(
        "--check", action="store_true", help="write nothing, and exit with 1 if a file would change"
    )
    upgrade.add_argument("--imports", choices=("irloom", "tvm"), help="also switch the imports")
    one_file = "a script, a notebook, an archive, or - for standard input"
    command("print", "show a file's definitions as normalised TVMScript").add_argument(
        "path", metavar="PATH", help=one_file
    )
    diff = command("diff", "show the first structural difference between two files")
    diff.add_argument("a", metavar="A", help=one_file)
    diff.add_argument("b", metavar="B", help="likewise")
    lsp = command("lsp", "serve an editor, through the Language Server Protocol")
    stdio = "use standard input and output, as it does anyway; some editors pass this"
    lsp.add_argument("--stdio", action="store_true", help=stdio)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    # Not before, so that `--help` is quick.
    from ..ir import ArchiveError
    from ..script import DiagnosticError
    from . import commands
    from .processes import Interrupted, interruptible

    if isinstance(sys.stdout, io.TextIOWrapper):
        # What is redirected will be read as a program, JSON or annotations, which are all UTF-8.
        encoding = None if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    run = commands.print_ if options.command == "print" else getattr(commands, options.command)
    try:
        with interruptible():
            status: int = run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return commands.TROUBLE
    except (OSError, ArchiveError, DiagnosticError, commands.Trouble) as failure:
        commands.complain(failure)
        return commands.TROUBLE
    except KeyboardInterrupt as stop:
        if options.command == "upgrade" or getattr(options, "fix", False):
            commands.tell("irloom: interrupted; only the files that are named above were changed")
        return 128 + stop.args[0] if isinstance(stop, Interrupted) else 130
    return status
