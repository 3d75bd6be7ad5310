"""Reads an op's problem off the tensors of a call."""

import itertools
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .axes import Axes, Axis
from .manifest import UNSET, Kind, Layout, Manifest, Sizes
from .options import OptionFinder, Options

BEST_ALIGNMENT = 16
Fields = dict[str, object]


class View(NamedTuple):
    dtype: str
    shape: Sizes
    strides: Sizes
    address: int = 0


class Source(NamedTuple):
    """An axis of one of the call's tensors."""

    tensor: str
    axis: int


class Result(NamedTuple):
    dtype: str
    sizes: list[Source | int]


@dataclass
class Problem:
    fields: Fields
    results: dict[str, Result]  # the outputs that the call does not give
    pinned: set[Source]  # what those of their sizes that are numbers follow from


class ShapeError(ValueError):
    pass


class StrideError(ValueError):
    def __init__(self, op: str, tensor: str, view: View) -> None:
        super().__init__(f"{op}: {tensor} has strides {view.strides}, which the op cannot take")
        self.tensor = tensor


class Reading:
    """The call under one setting of the options. An axis of the manifest may be several of a
    tensor's, as [B, T] are rows, or none."""

    def __init__(
        self, manifest: Manifest, axes: Axes, views: Mapping[str, View], fields: Fields
    ) -> None:
        self._manifest, self._axes, self._views, self.fields = manifest, axes, views, dict(fields)
        self._origins: dict[str, tuple[str, Axis]] = {}
        folds_batch = self._folds_batch()
        self._groups = {name: self._group(name, folds_batch) for name in views}
        self._solve()
        self._check_shapes()

    def _folds_batch(self) -> bool:
        """A stack of matrices against one that has no batch is just more rows."""
        batched = [name for name in self._views if self._axes.has_batch(name)]
        whole = [
            name for name in batched if len(self._views[name].shape) >= len(self._axes.of[name])
        ]
        return len(whole) < len(batched) and all(
            len(self._axes.of[name]) == 3 and self._axes.starts_with_rows(name) for name in whole
        )

    def _group(self, name: str, folds_batch: bool) -> dict[Axis, range]:
        axes, rank = self._axes.of[name], len(self._views[name].shape)
        counts = [1] * len(axes)
        if folds_batch and self._axes.has_batch(name):
            counts[0] = 0
        spare = rank - sum(counts)
        if spare < 0:
            counts = [0] * (len(axes) - rank) + [1] * rank
        elif axes and not self._axes.has_batch(name):
            counts[0 if self._axes.starts_with_rows(name) else -1] += spare
        elif axes and spare > 0:
            if not folds_batch:
                raise self._misshapen(name, f"{len(axes)} axes at most")
            counts[1] += spare
        ends = list(itertools.accumulate(counts, initial=0))
        return {axis: range(ends[i], ends[i + 1]) for i, axis in enumerate(axes)}

    def _size(self, name: str, axis: Axis) -> int:
        return math.prod(self._views[name].shape[i] for i in self._groups[name][axis])

    def _is_shared(self, name: str, axis: Axis) -> bool:
        return not self._groups[name][axis] and self._axes.is_batch(axis)

    def _solve(self) -> None:
        shown = [
            (name, axis)
            for name, groups in self._groups.items()
            for axis in groups
            if not self._is_shared(name, axis)
        ]
        # A longer axis says more: cdiv(k, 128) fits many values of k.
        shown.sort(key=lambda place: (place[1].dim is None, -place[1].trials[0]))
        dims = self._manifest.of_kind(Kind.DIM)
        unknown = {dim.name for dim in dims} - set(self.fields)
        while unknown:
            place = next((each for each in shown if len(each[1].dims & unknown) == 1), None)
            if place is None:
                defaulted = [dim.name for dim in dims if dim.name in unknown and dim.default]
                if not defaulted:
                    names = ", ".join(sorted(unknown))
                    raise ShapeError(f"{self._manifest.name}: the tensors do not show {names}")
                unknown.remove(defaulted[-1])
                continue
            (dim,), size = place[1].dims & unknown, self._size(*place)
            value = size if place[1].dim else self._axes.solve(*place, size, dim, self.fields)
            self.fields |= {} if value is None else {dim: value}
            self._origins[dim] = place
            unknown.remove(dim)

    def _check_shapes(self) -> None:
        layouts = self._manifest.layouts(self.fields)
        for name, groups in self._groups.items():
            wanted = layouts[name].shape
            sizes = [
                (self._size(name, a), wanted[a.number])
                for a in groups
                if not self._is_shared(name, a)
            ]
            if any(own != size for own, size in sizes) or not (
                groups or math.prod(self._views[name].shape) == 1
            ):
                raise self._misshapen(name, str([size for _, size in sizes]))

    def _misshapen(self, name: str, wanted: str) -> ShapeError:
        shape = list(self._views[name].shape)
        return ShapeError(
            f"{self._manifest.name}: {name} has the shape {shape}, but needs {wanted}"
        )

    def _strides(self, name: str, layout: Layout) -> dict[int, int]:
        """By the manifest's axes, of those that have more than one element."""
        view, strides = self._views[name], {}
        for axis, group in self._groups[name].items() if math.prod(view.shape) > 0 else ():
            long = [i for i in group if view.shape[i] > 1]
            is_even = all(
                view.strides[i] == view.shape[j] * view.strides[j]
                for i, j in itertools.pairwise(long)
            )
            if not is_even or (
                long and view.strides[long[-1]] < (0 if self._axes.is_batch(axis) else 1)
            ):
                raise StrideError(self._manifest.name, name, view)
            if layout.shape[axis.number] > 1:
                strides[axis.number] = view.strides[long[-1]] if long else 0
        return strides

    def add_memory(self) -> dict[str, Layout]:
        layouts = self._manifest.layouts(self.fields)
        strides = {name: self._strides(name, layouts[name]) for name in self._views}
        for name, own in strides.items():
            for number, stride in own.items():
                if field := self._manifest.tensors[name].stride_fields[number]:
                    self.fields.setdefault(field, stride)
        addresses = [view.address for view in self._views.values() if math.prod(view.shape) > 0]
        self.fields["alignment"] = math.gcd(BEST_ALIGNMENT, *addresses)
        layouts = self._manifest.layouts(self.fields)
        for name, own in strides.items():
            if any(layouts[name].strides[number] != stride for number, stride in own.items()):
                raise StrideError(self._manifest.name, name, self._views[name])
        return layouts

    def sizes_of(self, output: str, layout: Layout, pinned: set[Source]) -> list[Source | int]:
        """An axis that is as long as an input's takes its form."""
        sizes: list[Source | int] = []
        for axis in self._axes.of[output]:
            alike = [
                [Source(name, i) for i in group]
                for name, groups in self._groups.items()
                for own, group in groups.items()
                if own.trials == axis.trials and own.dims
            ]
            size = layout.shape[axis.number]
            if size == UNSET:
                raise ShapeError(f"{self._manifest.name}: the tensors do not show {output}'s shape")
            if form := next(filter(None, alike), None):
                sizes += form
            elif not alike or size != 1:
                sizes.append(size)
                self._pin(axis.dims, pinned)
        return sizes

    def _pin(self, dims: Iterable[str], pinned: set[Source]) -> None:
        for name, axis in (self._origins[dim] for dim in dims if dim in self._origins):
            sources = {Source(name, i) for i in self._groups[name][axis]}
            if not sources <= pinned:
                pinned |= sources
                self._pin(axis.dims, pinned)


class ProblemReader:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self._finder = OptionFinder(manifest)
        self._axes: dict[frozenset[tuple[str, str]], Axes] = {}

    def read(self, views: Mapping[str, View], given: Fields, wanted: Iterable[str]) -> Problem:
        """`wanted` names optional outputs."""
        reading = self._reading(views, given)
        layouts, pinned = reading.add_memory(), set[Source]()
        results = {}
        for spec in self._manifest.outputs:
            layout = layouts[spec.name]
            if (
                layout.present
                and spec.name not in views
                and (not spec.optional or spec.name in wanted)
            ):
                self._require_dense(spec.name, layout)
                results[spec.name] = Result(
                    layout.dtype, reading.sizes_of(spec.name, layout, pinned)
                )
        return Problem(reading.fields, results, pinned)

    def _require_dense(self, name: str, layout: Layout) -> None:
        for axis, size in enumerate(layout.shape):
            if (
                size > 1
                and 0 not in layout.shape
                and layout.strides[axis] != math.prod(layout.shape[axis + 1 :])
            ):
                raise ValueError(f"{self._manifest.name}: {name} is not dense here, so pass it in")

    def _reading(self, views: Mapping[str, View], given: Fields) -> Reading:
        manifest = self._manifest
        # A size that is said to be 0 counts as an option, since it may do away with a tensor.
        options = {
            name: str(value)
            for name, value in given.items()
            if (kind := manifest.fields[name].kind) == Kind.OPTION or (kind, value) == (Kind.DIM, 0)
        }
        faults = []
        for group in self._finder.ranked(
            {name: view.dtype for name, view in views.items()}, options
        ):
            readings = []
            for setting in group:
                try:
                    readings.append(
                        (
                            setting,
                            Reading(manifest, self._axes_under(setting), views, given | setting),
                        )
                    )
                except ShapeError as fault:
                    faults.append(fault)
            if len(readings) > 1:
                each = (
                    " ".join(f"{n}={v}" for n, v in s.items() if n not in options)
                    for s, _ in readings
                )
                raise TypeError(f"{manifest.name}: the tensors fit {' and '.join(each)}; say which")
            if readings:
                return readings[0][1]
        raise faults[0]

    def _axes_under(self, options: Options) -> Axes:
        key = frozenset(options.items())
        if key not in self._axes:
            self._axes[key] = Axes(self._manifest, options)
        return self._axes[key]
