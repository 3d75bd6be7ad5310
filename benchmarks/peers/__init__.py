"""Times a package beside cuBLASLt and Triton on an NVIDIA GPU. Needs PyTorch and Triton."""
