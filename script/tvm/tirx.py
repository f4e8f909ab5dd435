"""`from irloom.script.tvm import tirx as T`"""

from typing import TYPE_CHECKING

from .languages import TIRX

if TYPE_CHECKING:
    from ..tirx import *  # noqa: F403
else:
    TIRX.stand_in_for(__name__)
