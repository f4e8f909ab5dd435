"""The calls that show text at run time. They are packed calls, so TVM reads them as they are.

Their template is that of `str.format`, with fields that have no name: `{}`, `{:.2f}` or `{!r}`.
"""

PRINT = "irloom.print"
"""Takes a template and its values, and writes the text to `sys.stdout`."""
FAIL = "irloom.fail"
"""Takes the name of a built-in error, a template and its values, and raises that error."""
