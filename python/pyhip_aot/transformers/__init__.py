"""Moves a transformers model's work onto our kernels."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from ..ops import Ops
from ..torch import current
from . import attention, experts, layers, replay
from .probes import LeftAlone


@dataclass
class Report:
    moved: Counter[str] = field(default_factory=Counter)  # modules, by their classes
    left_alone: Counter[tuple[str, str]] = field(default_factory=Counter)  # and why

    def __str__(self) -> str:
        moved = ", ".join(f"{count} {kind}" for kind, count in self.moved.items()) or "nothing"
        left = [
            f"left {count} {kind} alone: {why}" for (kind, why), count in self.left_alone.items()
        ]
        return "\n".join([f"moved {moved}", *left])


def accelerate(model: Any, ops: Ops | None = None, quiet: bool = False) -> Report:
    """Changes `model` in place, for inference: its parameters stop needing gradients.

    It should have its dtype and its device already. Unless `quiet`, the report is printed too.
    """
    ops, report = ops or current(), Report()
    model.requires_grad_(False)
    movers = [
        attention.mover(model, ops),
        experts.move,
        layers.move_linear,
        layers.move_norm,
        layers.move_mlp,
    ]
    for module in model.modules():
        kind = type(module).__name__
        try:
            if any(move(module, ops) for move in movers):
                report.moved[kind] += 1
            elif next(module.parameters(recurse=False), None) is not None:
                raise LeftAlone("no op does its work")
        except LeftAlone as reason:
            report.left_alone[kind, str(reason)] += 1
    if model.config._attn_implementation == attention.NAME:
        replay.use_graphs(model)
    if not quiet:
        print(report)
    return report
