"""Print rules for tirx. Both TVM and irloom read the text as exactly the IR that it came from."""

from . import attributes, blocks, buffers, calls, functions, scalars, statements  # noqa: F401
