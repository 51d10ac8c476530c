"""The race's results as text."""

import statistics
from collections.abc import Mapping, Sequence

from bench.engines import FALCONET, ORACLE, OWN_F32

_NAME_WIDTH = 20
_CELL_WIDTH = 13


def speedup(theirs: Sequence[float], ours: Sequence[float]) -> float:
    """The median of each round's ratio: within a round, the machine's drift affects both alike."""
    return statistics.median(slow / fast for slow, fast in zip(theirs, ours, strict=True))


class Table:
    """Medians by model and engine, where less is better, and how many times better Falconet is."""

    def __init__(self, unit: str, engines: Sequence[str]) -> None:
        self._unit = unit
        self._engines = engines
        self._ratios: dict[str, dict[str, float]] = {"vs ORT": {}, "vs best peer": {}}
        if OWN_F32 in engines:
            self._ratios["vs own f32"] = {}

    def header(self) -> str:
        return _line(f"median {self._unit}", [*self._engines, *self._ratios])

    def add_row(self, model: str, rounds: Mapping[str, Sequence[float]]) -> str:
        """Takes the engines that ran the model, each with a figure per round."""
        medians = {engine: statistics.median(values) for engine, values in rounds.items()}
        cells = [f"{medians[name]:.3f}" if name in medians else "-" for name in self._engines]
        if FALCONET in medians:
            best_peer = min(medians.keys() - {FALCONET, OWN_F32}, key=medians.__getitem__)
            for ratios, peer in zip(
                self._ratios.values(), (ORACLE, best_peer, OWN_F32), strict=False
            ):
                ratios[model] = speedup(rounds[peer], rounds[FALCONET])
                cells.append(f"{ratios[model]:.2f}x")
        return _line(model, cells)

    def summary(self) -> str:
        return "\n".join(
            f"{title}: geometric mean {statistics.geometric_mean(ratios.values()):.2f}x over "
            f"{len(ratios)} models, worst {min(ratios.values()):.2f}x "
            f"({min(ratios, key=ratios.__getitem__)})"
            for title, ratios in self._ratios.items()
            if ratios
        )


def _line(name: str, cells: Sequence[str]) -> str:
    return name.ljust(_NAME_WIDTH) + "".join(cell.rjust(_CELL_WIDTH) for cell in cells)
