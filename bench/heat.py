"""One model's part of the race: every engine opened, checked and timed in turns."""

import contextlib
import statistics
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import onnx

from bench.accuracy import Precision
from bench.contestant import Contestant, Start
from bench.engines import ENGINES, ORACLE, PEERS, Job
from bench.workloads import Workload

# OpenMP runtimes spin for up to 200 ms after their last piece of work.
_SETTLING_SECONDS = 0.25


@dataclass(frozen=True)
class Rules:
    engines: list[str]  # The oracle first.
    threads: int
    rounds: int
    seconds_per_turn: float
    cache: Path  # For the peers' converted models.
    precision: Precision = "fp32"


@dataclass
class Result:
    """How one engine did on one model. The lists have an entry for each round."""

    version: str = ""
    failure: str = ""
    relative_error: float | None = None
    milliseconds: list[float] = field(default_factory=list)
    peak_mebibytes: list[float] = field(default_factory=list)


class Heat:
    def __init__(self, workload: Workload, rules: Rules) -> None:
        self._workload = workload
        self._rules = rules
        self._results = {engine: Result() for engine in rules.engines}
        self._standard = workload.standard(rules.precision)
        graph = onnx.load(workload.path).graph
        feeds = workload.feeds()
        self._feeds = {each.name: feeds[each.name] for each in graph.input if each.name in feeds}
        self._output_names = [each.name for each in graph.output]

    def time_warm_runs(self) -> dict[str, Result]:
        with contextlib.ExitStack() as stack:
            contestants = {}
            for engine in self._rules.engines:
                with self._recording_failure(engine):
                    contestants[engine] = stack.enter_context(self._enter(engine))
            for engine in self._turns():
                with self._recording_failure(engine):
                    samples = contestants[engine].time(self._rules.seconds_per_turn)
                    self._results[engine].milliseconds.append(statistics.median(samples))
        return self._results

    def time_cold_starts(self) -> dict[str, Result]:
        for engine in self._turns():
            with self._recording_failure(engine), self._enter(engine) as contestant:
                self._results[engine].milliseconds.append(contestant.start.milliseconds)
                self._results[engine].peak_mebibytes.append(contestant.start.peak_mebibytes)
        return self._results

    def _turns(self) -> Iterator[str]:
        """The engines still in the race, round after round. Each round another goes first."""
        engines = self._rules.engines
        for first in range(self._rules.rounds):
            for place in range(len(engines)):
                engine = engines[(first + place) % len(engines)]
                if not self._results[engine].failure:
                    time.sleep(_SETTLING_SECONDS if self._rules.threads > 1 else 0)
                    yield engine

    @contextlib.contextmanager
    def _recording_failure(self, engine: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each peer fails in its own way.
            if engine == ORACLE:
                raise
            self._results[engine].failure = " ".join(str(error).split()) or repr(error)

    @contextlib.contextmanager
    def _enter(self, engine: str) -> Iterator[Contestant]:
        rules = self._rules
        job = Job(
            self._model_for(engine), self._feeds, self._output_names, rules.threads, rules.precision
        )
        with contextlib.closing(Contestant(engine, job)) as contestant:
            self._check(engine, contestant.start)
            yield contestant

    def _check(self, engine: str, start: Start) -> None:
        result = self._results[engine]
        result.version = start.version
        error = float(self._standard.errors(start.outputs).max())
        # A peer whose integer sums saturate stays in the race, with its error on record.
        excused = self._workload.original is not None and engine in PEERS
        if not (excused or self._standard.is_met_by(start.outputs)):
            raise ValueError(f"its output is wrong: the relative error is {error:.1e}")
        result.relative_error = error

    def _model_for(self, engine: str) -> Path:
        convert = ENGINES[engine].convert
        if convert is None:
            return self._workload.path
        # With the time in the name, a model that is exported again is converted again.
        name = f"{self._workload.name}-{self._workload.path.stat().st_mtime_ns}"
        folder = self._rules.cache / engine / name
        folder.mkdir(parents=True, exist_ok=True)
        return convert(self._workload, self._feeds, folder)
