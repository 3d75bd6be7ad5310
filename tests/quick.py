"""Chooses the cases that `./run test --quick` runs, among those that have a `target`."""

from collections import defaultdict


def parameters_of(item):
    return item.callspec.params if hasattr(item, "callspec") else {}


def is_built(item, built):
    target = parameters_of(item).get("target")
    if target is None or item.path.parent.name != "kernels":
        return True
    if "sim_pkg" in item.fixturenames:
        return f"sim-{target}" in built["sim_pkg"]
    return "kernels_pkg" not in item.fixturenames or target in built["kernels_pkg"]


def sample(items, built):
    """Each case of a test marked `sweep` gets one AMD target, and the targets take turns."""
    items = [item for item in items if is_built(item, built)]
    cases = defaultdict(list)
    for item in items:
        others = dict(parameters_of(item))
        if others.pop("target", "").startswith("gfx") and item.get_closest_marker("sweep"):
            cases[item.originalname, repr(others)].append(item)
    dropped = set()
    for turn, on_each_target in enumerate(cases.values()):
        dropped |= set(on_each_target) - {on_each_target[turn % len(on_each_target)]}
    return [item for item in items if item not in dropped]
