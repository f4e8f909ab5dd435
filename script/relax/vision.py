"""`R.vision`: the operators of object detectors."""

from ...ir.relax.ops.boxes import (
    all_class_non_max_suppression,
    get_valid_counts,
    multibox_transform_loc,
    non_max_suppression,
)
from ...ir.relax.ops.regions import roi_align, roi_pool

# fmt: off
__all__ = [
    "all_class_non_max_suppression", "get_valid_counts", "multibox_transform_loc",
    "non_max_suppression", "roi_align", "roi_pool",
]
# fmt: on
