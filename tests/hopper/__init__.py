"""Tests that need an H100. As a package, so that its conftest.py does not hide the shared one."""
