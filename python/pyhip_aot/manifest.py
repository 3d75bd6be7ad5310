"""What an op takes, as its package describes it."""

import keyword
from collections.abc import Mapping
from enum import IntEnum
from typing import NamedTuple

from . import _core

UNSET = -(2**63)
Sizes = tuple[int, ...]


class Kind(IntEnum):
    DIM = 0
    OPTION = 1
    STRIDE = 2
    ALIGNMENT = 3
    SCALAR = 4


class Access(IntEnum):
    IN = 0
    OUT = 1
    IN_OUT = 2


class Field(NamedTuple):
    name: str
    kind: Kind
    default: str  # empty for a dimension that must be given
    choices: tuple[str, ...]


class TensorSpec(NamedTuple):
    name: str
    summary: str
    dtype_text: str
    access: Access
    optional: bool
    conditional: bool
    extents: tuple[str, ...]
    stride_fields: tuple[str | None, ...]


class Layout(NamedTuple):
    dtype: str
    present: bool
    shape: Sizes  # UNSET where the fields do not say
    strides: Sizes


def python_name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError(f"the package has {name!r} for a name")
    return f"{name}_" if keyword.iskeyword(name) else name


class Manifest:
    def __init__(self, name: str, op: _core.Op) -> None:
        self.name = name
        self.summary = op.summary()
        self._op = op
        fields = [
            Field(own, Kind(kind), default, choices) for own, kind, default, choices in op.fields()
        ]
        self.fields = {field.name: field for field in fields}
        self.tensors = {
            own: TensorSpec(
                own,
                summary,
                dtype,
                Access(access),
                optional,
                conditional,
                tuple(extent for extent, _ in axes),
                tuple(fields[stride].name if stride >= 0 else None for _, stride in axes),
            )
            for own, summary, dtype, access, optional, conditional, axes in op.tensors()
        }
        self.inputs = [spec for spec in self.tensors.values() if spec.access != Access.OUT]
        self.outputs = [spec for spec in self.tensors.values() if spec.access == Access.OUT]

    def of_kind(self, *kinds: Kind) -> list[Field]:
        return [field for field in self.fields.values() if field.kind in kinds]

    def layouts(self, fields: Mapping[str, object]) -> dict[str, Layout]:
        return dict(zip(self.tensors, map(Layout._make, self._op.layouts(fields)), strict=True))
