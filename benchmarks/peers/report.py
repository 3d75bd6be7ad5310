"""The results, as Markdown, JSON and a plot. A ratio is the peer's time over ours."""

import dataclasses
import json
import statistics
import traceback
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

OURS = "ours"
FASTEST = "the fastest"
WORST_SHOWN = 12


@dataclass
class Result:
    config: str = ""
    match: str = ""
    roofline_microseconds: float = 0
    checked: list[str] = field(default_factory=list)
    microseconds: dict[str, float] = field(default_factory=dict)
    after_foreign_microseconds: dict[str, float] = field(default_factory=dict)
    first_result_ms: dict[str, float] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    needs_restart: bool = False  # the process may have lost its context, or be within a capture

    def fail(self, who: str, error: Exception) -> None:
        self.failures.append(f"{who} failed: {self._describe(error)}")

    def note_dropped(self, who: str, error: Exception) -> None:
        self.notes.append(f"{who} is dropped: {self._describe(error)}")

    def _describe(self, error: Exception) -> str:
        self.needs_restart |= not isinstance(error, ArithmeticError)
        traceback.print_exception(error, limit=-4)
        return f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"

    def ratios(self, after_foreign: bool = False) -> dict[str, float]:
        times = self.after_foreign_microseconds if after_foreign else self.microseconds
        if OURS not in times:
            return {}
        return {name: time / times[OURS] for name, time in times.items() if name != OURS}

    def of_roofline(self) -> float | None:
        is_known = self.roofline_microseconds and OURS in self.microseconds
        return self.roofline_microseconds / self.microseconds[OURS] if is_known else None


@dataclass
class Table:
    suite: str
    op: str
    axes: str
    results: dict[str, Result] = field(default_factory=dict)  # by problem

    def ratios(self, after_foreign: bool = False) -> dict[str, dict[str, float]]:
        """By peer, then problem."""
        ratios: dict[str, dict[str, float]] = {}
        fastest = {}
        for problem, result in self.results.items():
            for peer, ratio in (own := result.ratios(after_foreign)).items():
                ratios.setdefault(peer, {})[problem] = ratio
            if own and not result.failures:
                fastest[problem] = min(own.values())
        return ratios | {FASTEST: fastest} if len(ratios) > 1 and fastest else ratios

    def _rows(self, problems: Iterable[str]) -> list[str]:
        return list(_grid([{self.axes: each} | _cells(self.results[each]) for each in problems]))

    def _worst(self) -> Iterator[str]:
        results = self.results.items()
        scores = {
            "a peer": {each: min(r.ratios().values()) for each, r in results if r.ratios()},
            "the roofline": {each: share for each, r in results if (share := r.of_roofline())},
        }
        for against, own in scores.items():
            if len(own) > 2 * WORST_SHOWN:
                worst = sorted(own, key=own.__getitem__)[:WORST_SHOWN]
                yield from [f"The worst against {against}:", "", *self._rows(worst), ""]

    def markdown(self) -> str:
        rows = [*self._worst(), *self._rows(self.results)]
        remarks = [
            f"- {problem}: {remark}"
            for problem, result in self.results.items()
            for remark in (*result.failures, *result.notes)
        ]
        return "\n".join([f"### {self.suite}: `{self.op}`", "", *rows, "", *remarks]).strip()


def _cells(result: Result) -> dict[str, str]:
    cells = {} if result.microseconds else {"checked": ", ".join(result.checked)}
    ratios = result.ratios()
    for name, time in result.microseconds.items():
        cells[f"{name}, µs"] = f"{time:.2f}"
        if name in ratios:
            cells[f"{name} / ours"] = f"{ratios[name]:.2f}"
    for name, time in result.first_result_ms.items():
        cells[f"{name}, ms to first result"] = f"{time:.1f}"
    if apart := result.ratios(after_foreign=True):
        cells["after a foreign kernel"] = f"{min(apart.values()):.2f}"
    if share := result.of_roofline():
        cells["of roofline"] = f"{share:.0%}"
    if result.match:
        cells["match"] = result.match
    if result.config:
        cells["configuration"] = f"`{result.config}`"
    return cells


def _mean_and_worst(ratios: dict[str, float]) -> str:
    values = ratios.values()
    return f"{statistics.geometric_mean(values):.2f}; {min(values):.2f}" if values else ""


def _grid(rows: Sequence[dict[str, str]]) -> Iterator[str]:
    widest_first = sorted(rows, key=len, reverse=True)
    heads = list(dict.fromkeys(head for row in widest_first for head in row))
    lines: list[Iterable[str]] = [heads, ["---"] * len(heads)]
    for cells in lines + [[row.get(head, "") for head in heads] for row in rows]:
        yield f"| {' | '.join(cells)} |"


@dataclass
class Report:
    title: str
    tables: list[Table] = field(default_factory=list)

    def failures(self) -> int:
        return sum(len(r.failures) for table in self.tables for r in table.results.values())

    def summary(self) -> str:
        rows = [
            {
                "suite": f"`{table.suite}`",
                "peer": peer,
                "problems": f"{len(ratios)} of {len(table.results)}",
                "geometric mean; worst": _mean_and_worst(ratios),
                "after a foreign kernel": _mean_and_worst(table.ratios(True).get(peer, {})),
            }
            for table in self.tables
            for peer, ratios in table.ratios().items()
        ]
        grid = [*_grid(rows), ""] if rows else []
        return "\n".join([self.title, "", *grid, f"Failures: {self.failures()}"])

    def save(self, folder: Path) -> None:
        parts = [self.summary(), *(table.markdown() for table in self.tables)]
        _replace(folder / "results.md", "\n\n".join(parts))
        _replace(folder / "results.json", json.dumps(dataclasses.asdict(self), indent=1))

    def plot(self, path: Path) -> None:
        """A line for each suite and peer, with a dot for each problem. Nothing, without times."""
        lines = {
            f"{table.suite}: {peer}": list(ratios.values())
            for table in self.tables
            for peer, ratios in table.ratios().items()
            if peer != FASTEST
        }
        if not lines:
            return
        from matplotlib.figure import Figure

        figure = Figure(figsize=(9, 1.5 + 0.3 * len(lines)), layout="constrained")
        axes = figure.subplots()
        for row, ratios in enumerate(lines.values()):
            axes.plot(ratios, [row] * len(ratios), "o", color="tab:blue", alpha=0.5)
            axes.plot(statistics.geometric_mean(ratios), row, "|", color="black", markersize=14)
        axes.axvline(1, color="tab:red", linewidth=1)
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xlabel("the peer's time over ours; a bar is the geometric mean")
        axes.set_yticks(range(len(lines)), list(lines))
        axes.invert_yaxis()
        axes.grid(alpha=0.3)
        figure.suptitle(self.title, fontsize="small")
        unfinished = path.with_suffix(".part")
        figure.savefig(unfinished, format="png", dpi=120)
        unfinished.replace(path)


def _replace(path: Path, text: str) -> None:
    unfinished = path.with_suffix(".part")
    unfinished.write_text(text + "\n", encoding="utf-8")
    unfinished.replace(path)
