"""An op as a Python function: its parameters, its docstring and its type stub."""

import inspect
import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from .manifest import Access, Field, Kind, Manifest, python_name


class Arguments(NamedTuple):
    tensors: dict[str, Any]
    fields: dict[str, Any]
    wanted: list[str]  # of the optional outputs


def field_type(field: Field) -> str:
    if field.kind == Kind.OPTION and not field.default.lstrip("-").isdigit():
        return "str"
    return "float" if field.kind == Kind.SCALAR else "int"


class Signature:
    """Inputs in the manifest's order. By keyword: outputs to write into, and fields."""

    def __init__(self, manifest: Manifest) -> None:
        self.manifest = manifest
        self.inputs = [python_name(spec.name) for spec in manifest.inputs]
        self.outputs = [python_name(spec.name) for spec in manifest.outputs]
        self.tensors = {python_name(name): name for name in manifest.tensors}
        given = manifest.of_kind(Kind.DIM, Kind.OPTION, Kind.SCALAR)
        self.fields = {python_name(f.name): f.name for f in given if f.name not in manifest.tensors}
        self.flags = {
            f"return_{spec.name}": spec.name for spec in manifest.outputs if spec.optional
        }

    def named(self, values: Sequence[Any], keywords: Mapping[str, Any]) -> dict[str, Any]:
        """By the parameters' names, with `out` dealt to the outputs and no None."""
        if len(values) > len(self.inputs):
            raise TypeError(f"{self.manifest.name} takes {len(self.inputs)} tensors by position")
        pairs = list(zip(self.inputs, values, strict=False))
        for name, value in keywords.items():
            if name == "out" and name not in self.tensors and self.outputs:
                outputs = value if isinstance(value, (tuple, list)) else [value]
                if len(outputs) > len(self.outputs):
                    raise TypeError(f"{self.manifest.name} has {len(self.outputs)} outputs")
                pairs += list(zip(self.outputs, outputs, strict=False))
            elif name in self.tensors or name in self.fields or name in self.flags:
                pairs.append((name, value))
            else:
                raise TypeError(f"{self.manifest.name} has no parameter {name}")
        named: dict[str, Any] = {}
        for name, value in pairs:
            if value is not None and name in named:
                raise TypeError(f"{self.manifest.name} is given {name} twice")
            if value is not None:
                named[name] = value
        return named

    def sorted_out(self, named: Mapping[str, Any]) -> Arguments:
        fields = {own: named[name] for name, own in self.fields.items() if name in named}
        for name, value in fields.items():
            if not isinstance(value, (str, numbers.Real)):
                raise TypeError(f"{self.manifest.name}: {name} cannot be a {type(value).__name__}")
        return Arguments(
            {own: named[name] for name, own in self.tensors.items() if name in named},
            {
                name: int(value) if isinstance(value, bool) else value
                for name, value in fields.items()
            },
            [own for name, own in self.flags.items() if named.get(name)],
        )

    def _parameters(self) -> list[tuple[str, str, object, bool]]:
        """Each one's name, type and default, and whether it is by keyword alone."""
        parameters: list[tuple[str, str, object, bool]] = []
        default: object = inspect.Parameter.empty
        for name, spec in zip(self.inputs, self.manifest.inputs, strict=True):
            default = None if spec.optional or spec.conditional else default
            parameters.append(
                (name, "Tensor | None" if default is None else "Tensor", default, False)
            )
        if self.outputs and "out" not in self.tensors:
            parameters.append(("out", "Tensor | Sequence[Tensor | None] | None", None, True))
        parameters += [(name, "Tensor | None", None, True) for name in self.outputs]
        parameters += [(name, "bool", False, True) for name in self.flags]
        for name, own in self.fields.items():
            field = self.manifest.fields[own]
            is_word = field_type(field) == "str"
            kind = f"Literal{list(field.choices)!r}" if is_word else field_type(field)
            parameters.append((name, f"{kind} | None", None, True))
        return parameters

    def _result(self) -> str:
        outputs = self.manifest.outputs
        if any(spec.optional or spec.conditional for spec in outputs):
            return "Any"
        return {0: "None", 1: "Tensor"}.get(
            len(outputs), f"tuple[{', '.join(['Tensor'] * len(outputs))}]"
        )

    def _docstring(self) -> str:
        lines = [self.manifest.summary, "", "Tensors:"]
        for spec in self.manifest.tensors.values():
            remarks = [{Access.OUT: "output", Access.IN_OUT: "updated"}.get(spec.access, "")]
            remarks += [
                "optional" * spec.optional,
                "with some options" * spec.conditional,
                spec.summary,
            ]
            form = f"{spec.dtype_text.strip(chr(39))} [{', '.join(spec.extents)}]"
            lines.append(
                f"    {python_name(spec.name)}: {'; '.join([form, *filter(None, remarks)])}"
            )
        lines += ["", "Keywords, of which those that the tensors show need not be given:"]
        for name, own in self.fields.items():
            field = self.manifest.fields[own]
            values = ", ".join(field.choices) or (
                f"{field.default} by default" if field.default else "a size"
            )
            lines.append(f"    {name}: {values}")
        return "\n".join(lines)

    def dress(self, function: Callable[..., Any]) -> None:
        kinds = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        parameters = [
            inspect.Parameter(name, kinds[is_keyword], default=default, annotation=kind)
            for name, kind, default, is_keyword in self._parameters()
        ]
        function.__name__ = function.__qualname__ = self.manifest.name
        function.__doc__ = self._docstring()
        vars(function)["__signature__"] = inspect.Signature(
            parameters, return_annotation=self._result()
        )

    def stub(self) -> str:
        lines = [f"def {python_name(self.manifest.name)}(", "    self,"]
        for name, kind, default, is_keyword in self._parameters():
            lines += ["    *,"] * (is_keyword and "    *," not in lines)
            value = "" if default is inspect.Parameter.empty else f" = {default}"
            lines.append(f"    {name}: {kind}{value},")
        lines += [f") -> {self._result()}:", f"    {self._docstring()!r}"]
        return "".join(f"    {line}\n" for line in lines)


def stubs(manifests: Iterable[Manifest]) -> str:
    head = (
        "from collections.abc import Sequence\nfrom typing import Any, Literal\n\n"
        "from torch import Tensor\n\nclass Ops:\n"
        "    def __getattr__(self, name: str) -> Any: ...\n"
    )
    return head + "".join(Signature(manifest).stub() for manifest in manifests)
