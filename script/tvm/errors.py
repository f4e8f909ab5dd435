"""irloom's diagnostics, in classes that the `except` clauses of TVM's users catch."""

from __future__ import annotations

from ...ir.display import diagnostics
from .native import tvm


class DiagnosticError(diagnostics.DiagnosticError, tvm.error.DiagnosticError):  # type: ignore[misc]
    """A definition is wrong. It is both irloom's `DiagnosticError` and TVM's."""


class SpecializationError(DiagnosticError, TypeError):
    """The arguments of `specialize` are wrong, which in TVM is a `TypeError`."""


def for_tvm(problem: diagnostics.DiagnosticError) -> DiagnosticError:
    is_call = problem.diagnostics[0].code == "bad-specialization"
    return (SpecializationError if is_call else DiagnosticError)(problem.diagnostics)
