"""Renders a plan as kernel sources, typed op headers and a Ninja file."""
