"""Times a package beside its peers on an NVIDIA GPU. Needs PyTorch, Triton and Matplotlib."""

import sys
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"

# For the binding of the C ABI, and the decoder's layer in PyTorch.
sys.path[:0] = [str(EXAMPLES / "pytorch"), str(EXAMPLES / "decoder")]
