"""How the axes of an op's tensors follow from its dimensions, under one setting of its options.

A package holds them as programs, so they are found out by trying sizes.
"""

import itertools
from collections.abc import Mapping
from typing import NamedTuple

from .manifest import Access, Kind, Manifest, Sizes


class Axis(NamedTuple):
    number: int  # in the manifest
    trials: Sizes  # equal for two axes that are always as long
    dims: frozenset[str]  # that it changes with
    dim: str | None  # that it simply is


class Axes:
    def __init__(self, manifest: Manifest, options: Mapping[str, str]) -> None:
        self._manifest, self._options = manifest, dict(options)
        dims = manifest.of_kind(Kind.DIM)
        usual = {dim.name: 1024 * (3 + number) for number, dim in enumerate(dims)}
        changed = [(name, size) for name in usual for size in (32, 3 << 20)]
        trials = [usual, *(usual | {name: size} for name, size in changed)]
        layouts = [manifest.layouts({**trial, **self._options}) for trial in trials]
        dim_with = {tuple(trial[name] for trial in trials): name for name in usual}

        def axis(tensor: str, number: int) -> Axis:
            sizes = tuple(each[tensor].shape[number] for each in layouts)
            moved = (
                dim for (dim, _), size in zip(changed, sizes[1:], strict=True) if size != sizes[0]
            )
            return Axis(number, sizes, frozenset(moved), dim_with.get(sizes))

        # Axes that are always 1 are left out.
        self.of = {
            name: [
                each
                for each in (axis(name, number) for number in range(len(layout.shape)))
                if set(each.trials) != {1}
            ]
            for name, layout in layouts[0].items()
            if layout.present
        }
        written = [spec for spec in manifest.tensors.values() if spec.access != Access.IN]
        first = min(written, key=lambda spec: spec.access, default=None)
        self._rows = self._after_batch(self.of.get(first.name, []) if first else [])

    def is_batch(self, axis: Axis) -> bool:
        return axis.dim is not None and self._manifest.fields[axis.dim].default == "1"

    def has_batch(self, tensor: str) -> bool:
        return bool(self.of[tensor]) and self.is_batch(self.of[tensor][0])

    def starts_with_rows(self, tensor: str) -> bool:
        """Whether, after any batch, it starts as the op's first result does."""
        return self._rows is not None and self._after_batch(self.of[tensor]) == self._rows

    def _after_batch(self, axes: list[Axis]) -> Sizes | None:
        rest = axes[1:] if axes and self.is_batch(axes[0]) else axes
        return rest[0].trials if rest else None

    def solve(
        self, tensor: str, axis: Axis, size: int, dim: str, known: Mapping[str, object]
    ) -> int | None:
        """The value of `dim` that makes the axis that long, or None if its default does."""

        def extent(given: Mapping[str, int]) -> int:
            fields = dict(itertools.chain(self._options.items(), known.items(), given.items()))
            return self._manifest.layouts(fields)[tensor].shape[axis.number]

        if self._manifest.fields[dim].default and extent({}) == size:
            return None
        low, high = extent({dim: 1 << 12}), extent({dim: 1 << 13})
        if high <= low:  # a divisor
            return -(-extent({dim: 1}) // max(size, 1))
        return max((1 << 12) + (size - low) * (1 << 12) // (high - low), 0)
