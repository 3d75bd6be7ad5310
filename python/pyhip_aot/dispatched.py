"""An op under torch.library, for torch.compile and for anything else that traces or wraps tensors.

NAME allocates its outputs, and NAME_out takes any of them. A schema has a fixed number of results,
so an output that is absent, or was given, comes back as a tensor of the shape ABSENT.
"""

from typing import Any

import torch
from torch import Tensor

from .eager import DTYPES, TorchOp, dense_strides, dtype_name, shape_of
from .manifest import Access, Kind
from .problems import View
from .signatures import field_type

ABSENT = (0,) * 9


def _hint(size: Any) -> int:
    """A symbolic size's present value, with no guard on it."""
    hint = size.node.hint if isinstance(size, torch.SymInt) else size
    return int(size if hint is None else hint)


def _dense_view(tensor: Tensor) -> View:
    shape = tuple(map(_hint, tensor.shape))
    return View(dtype_name(tensor), shape, dense_strides(shape))


class DispatchedOp:
    def __init__(self, op: TorchOp, namespace: str) -> None:
        self._op = op
        signature = op.signature
        self.allocating = self._define(f"{namespace}::{op.manifest.name}", signature.inputs)
        self.writing = self._define(
            f"{namespace}::{op.manifest.name}_out", signature.inputs + signature.outputs
        )

    def _define(self, name: str, tensors: list[str]) -> Any:
        signature, manifest = self._op.signature, self._op.manifest
        specs = {own: manifest.tensors[signature.tensors[own]] for own in tensors}
        written = [own for own, spec in specs.items() if spec.access != Access.IN]
        parameters = [f"Tensor{f'({own}!)' * (own in written)}? {own}=None" for own in tensors]
        keywords = [f"bool {flag}=False" for flag in signature.flags]
        for own, field in ((own, manifest.fields[name]) for own, name in signature.fields.items()):
            keywords.append(
                f"{'SymInt' if field.kind == Kind.DIM else field_type(field)}? {own}=None"
            )
        results = ", ".join(["Tensor"] * len(signature.outputs))
        schema = f"({', '.join(parameters + ['*'] * bool(keywords) + keywords)}) -> ({results})"

        def named(values: tuple[Any, ...], given: dict[str, Any]) -> dict[str, Any]:
            return signature.named((), dict(zip(tensors, values, strict=False)) | given)

        custom = torch.library.custom_op(
            name,
            lambda *values, **given: self._run(named(values, given)),
            mutates_args=written,
            schema=schema,
        )
        custom.register_fake(lambda *values, **given: self._trace(named(values, given)))
        namespace, _, own_name = name.partition("::")
        return getattr(getattr(torch.ops, namespace), own_name).default

    def _padded(self, new: dict[str, Tensor], device: torch.device) -> Any:
        outputs = self._op.manifest.outputs
        results = tuple(
            new[s.name] if s.name in new else torch.empty(ABSENT, device=device) for s in outputs
        )
        return results[0] if len(results) == 1 else results or None

    def _run(self, named: dict[str, Any]) -> Any:
        launch = self._op.launch_for((), named)
        found = launch.run((), named)
        given = self._op.signature.sorted_out(named).tensors
        each = zip(launch.results, found if isinstance(found, tuple) else [found], strict=False)
        new = {name: tensor for name, tensor in each if name not in given}
        return self._padded(new, next(iter(given.values())).device)

    def _trace(self, named: dict[str, Any]) -> Any:
        tensors = self._op.signature.sorted_out(named).tensors
        hinted = {name: _hint(v) if isinstance(v, torch.SymInt) else v for name, v in named.items()}
        problem, _, device = self._op.read(hinted, _dense_view)
        if any(
            isinstance(size, int) for result in problem.results.values() for size in result.sizes
        ):
            pinned = [tensors[name].shape[axis] for name, axis in problem.pinned]
            for size in (*pinned, *(v for v in named.values() if isinstance(v, torch.SymInt))):
                int(size)  # guards on it
        new = {
            name: torch.empty(shape_of(sizes, tensors), dtype=DTYPES[dtype], device=device)
            for name, (dtype, sizes) in problem.results.items()
        }
        return self._padded(new, device)


def call_dispatched(op: TorchOp, allocating: Any, writing: Any, named: dict[str, Any]) -> Any:
    """torch.compile reads this."""
    signature = op.signature
    for name, value in named.items():
        if isinstance(value, Tensor) and value.requires_grad and torch.is_grad_enabled():
            op.refuse_gradient(name)
    is_writing = any(name in named for name in signature.outputs)
    tensors = signature.inputs + signature.outputs if is_writing else signature.inputs
    keywords = {
        name: int(value) if isinstance(value, bool) and name in signature.fields else value
        for name, value in named.items()
        if name not in signature.tensors
    }
    found = (writing if is_writing else allocating)(
        *[named.get(name) for name in tensors], **keywords
    )
    each = zip(
        signature.outputs, found if isinstance(found, (tuple, list)) else [found], strict=False
    )
    results = tuple(
        named.get(name, new) for name, new in each if name in named or new.ndim != len(ABSENT)
    )
    return results[0] if len(results) == 1 else results or None
