"""Times a package beside its peers on an NVIDIA GPU. Needs our wheel, PyTorch and Triton."""

import sys
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"

# For the decoder's layer in PyTorch.
sys.path.insert(0, str(EXAMPLES / "decoder"))
