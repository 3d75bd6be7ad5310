"""Times builds and packages of thousands of kernels."""
