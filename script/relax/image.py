"""`R.image`: resizing and sampling images."""

from ...ir.relax.ops.image import affine_grid, grid_sample, resize2d, resize3d

__all__ = ["affine_grid", "grid_sample", "resize2d", "resize3d"]
