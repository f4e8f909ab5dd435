"""`from irloom.script.tvm import relax as R`"""

from typing import TYPE_CHECKING

from .languages import RELAX

if TYPE_CHECKING:
    from ..relax import *  # noqa: F403
else:
    RELAX.stand_in_for(__name__)
