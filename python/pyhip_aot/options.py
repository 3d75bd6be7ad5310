"""Which of an op's options a call's tensors show, by their types and by being there."""

import functools
import itertools
from collections.abc import Iterator, Mapping

from .manifest import Access, Kind, Layout, Manifest

Options = dict[str, str]
Dtypes = Mapping[str, str]  # of the tensors that a call gives


class OptionFinder:
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        # Odd multiples of 2, so that any padding shows.
        dims = manifest.of_kind(Kind.DIM)
        self._sizes = {dim.name: 4098 + 1028 * number for number, dim in enumerate(dims)}
        self._found: dict[object, list[list[Options]]] = {}

    def ranked(self, dtypes: Dtypes, given: Options) -> Iterator[list[Options]]:
        """The settings that suit the tensors, grouped by how many options leave their defaults."""
        as_given = self._faults(given, dtypes)
        if not as_given:
            yield [given]
        key = (frozenset(dtypes.items()), frozenset(given.items()))
        if key not in self._found:
            self._found[key] = self._search(dtypes, given)
        if as_given and not self._found[key]:
            raise self._nearest_fault(dtypes, given)
        yield from self._found[key]

    def _settings(self, given: Options) -> list[Options]:
        open_options = {name: values for name, values in self._visible.items() if name not in given}
        changes = [
            [{}, *({name: value} for value in values)] for name, values in open_options.items()
        ]
        return [functools.reduce(dict.__or__, each, given) for each in itertools.product(*changes)]

    def _search(self, dtypes: Dtypes, given: Options) -> list[list[Options]]:
        suitable = [each for each in self._settings(given)[1:] if not self._faults(each, dtypes)]
        return [list(group) for _, group in itertools.groupby(sorted(suitable, key=len), len)]

    def _nearest_fault(self, dtypes: Dtypes, given: Options) -> Exception:
        """Under the setting that suits the most tensors, from the first on."""
        faults = [self._faults(each, dtypes) for each in sorted(self._settings(given), key=len)]
        nearest = min(faults, key=lambda found: [name in found for name in self._manifest.tensors])
        return next(iter(nearest.values()))

    def _faults(self, options: Options, dtypes: Dtypes) -> dict[str, Exception]:
        faults: dict[str, Exception] = {}
        for name, layout in self._layouts(options).items():
            spec, title = self._manifest.tensors[name], f"{self._manifest.name}: {name}"
            if name not in dtypes:
                if layout.present and not spec.optional and spec.access != Access.OUT:
                    faults[name] = TypeError(f"{title} is missing")
            elif not layout.present:
                faults[name] = TypeError(f"{title} has no part in this problem; leave it out")
            elif layout.dtype != dtypes[name]:
                faults[name] = TypeError(
                    f"{title} is {dtypes[name]}, where it could be {layout.dtype}"
                )
        return faults

    def _layouts(self, options: Options) -> dict[str, Layout]:
        return self._manifest.layouts({**self._sizes, **options})

    @functools.cached_property
    def _visible(self) -> dict[str, list[str]]:
        """The values that change a tensor, alone or with one other. A transpose does not count,
        since it would turn a mistake in the shapes into another product."""

        def outline(options: Options) -> list[object]:
            return [(t.dtype, t.present, sorted(t.shape)) for t in self._layouts(options).values()]

        options = self._manifest.of_kind(Kind.OPTION)
        changes = [(option.name, value) for option in options for value in option.choices[1:]]
        singles: list[Options] = [{}, *({name: value} for name, value in changes)]
        bases = [(base, outline(base)) for base in singles]
        visible: dict[str, list[str]] = {}
        for name, value in changes:
            if any(
                name not in base and outline(base | {name: value}) != seen for base, seen in bases
            ):
                visible.setdefault(name, []).append(value)
        return visible
