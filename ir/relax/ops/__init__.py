"""The tensor operators, by family. Each has a type rule and a reference meaning on NumPy arrays.

`arguments` checks what a script passes, `rules` has the parts that type rules share, and `arrays`
has those that meanings share. Importing this package declares every operator.
"""

from . import (  # noqa: F401
    activation,
    attention,
    binary,
    boxes,
    convolution,
    create,
    gather,
    image,
    index_maps,
    join,
    linear,
    loss,
    normalization,
    pooling,
    quantization,
    reduce,
    regions,
    scatter,
    search,
    shaping,
    slices,
    syntax,
    unary,
)
