"""Data of other systems: TVM's IR and PyTorch's checkpoints."""
