"""Leaves these tests out where PyTorch or a Hopper GPU is missing."""

import importlib.util


def has_hopper() -> bool:
    if importlib.util.find_spec("torch") is None:
        return False
    import torch

    return bool(torch.cuda.is_available() and torch.cuda.get_device_capability() == (9, 0))


collect_ignore = [] if has_hopper() else ["test_edges.py", "test_attention_grids.py"]
