"""`from irloom.script.tvm import ir as I`"""

from typing import TYPE_CHECKING

from .languages import IR

if TYPE_CHECKING:
    from ..ir import *  # noqa: F403
else:
    IR.stand_in_for(__name__)
