"""Run metrics on a probe, and store their rows."""

import copy
import inspect
import zlib
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import torch

from landscape.probing.metric import Measure, MetricError, is_built_in
from landscape.probing.notices import Usage
from landscape.probing.probe import Probe
from landscape.probing.recording.costs import Costs
from landscape.probing.recording.sinks import Sink
from landscape.probing.tensors.randomness import seed_all
from landscape.probing.tensors.scopes import temporarily
from landscape.results.rows import as_row
from landscape.results.table import Table
from landscape.results.withholding import withhold_rows

_OWN_DRAWS = {True: "the step's own", False: "shared by the probes, but maybe not the step's own"}


@dataclass(frozen=True)
class _Result:
    """A metric's row, which waits for the step's checks, and perhaps for the next step."""

    row: Table
    usage: Usage
    metric: Generator[Any, Any, Any] | None = None
    """The metric, if it has yielded, and wants to see the next step."""

    def as_stored(self) -> Table:
        return withhold_rows(self.row) if self.usage.has_failed else self.row


class MetricRunner:
    """Runs metrics on probes, and sends their rows to a sink.

    If a metric fails, the others still run, and the first failure is raised afterwards.
    """

    def __init__(
        self,
        writer: Sink,
        measures: Mapping[str, Measure],
        fixed_batch: Any,
        costs: Costs,
        attrs: Mapping[str, Any] = {},
    ) -> None:
        self._writer, self._measures, self.fixed_batch = writer, measures, fixed_batch
        self._costs = costs
        self._settings = {
            name: {**measure.settings(), **attrs} for name, measure in measures.items()
        }
        self._waiting: dict[str, _Result] = {}
        self._failures: list[MetricError] = []

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting)

    def measure(
        self, probe: Probe, names: list[str], check: Callable[[], bool], later: Sequence[str] = ()
    ) -> None:
        """Run the named metrics, and store their rows.

        Args:
            check: Runs after them, and says whether the probe had the step's own draws.
            later: Metrics that another call will run on this probe.
        """
        results: dict[str, _Result] = {}
        on_the_step, has_own_draws = set(), False
        try:
            for name, view in self._views(probe, names, later):
                with self._running(name, probe.step, view, usage := Usage(), results):
                    result = self._measures[name].metric(view)
                    row = _first_row(result, view) if isinstance(result, Generator) else result
                    attrs = self._settings[name] | _conditions(view)
                    results[name] = _Result(
                        _as_table(probe.step, row, attrs, usage, view), usage, _if_waiting(result)
                    )
                    on_the_step |= {name} if view is probe else set()
            has_own_draws = check()
        finally:
            for name, found in results.items():
                if name in on_the_step:
                    found.row.attrs["draws"] = _OWN_DRAWS[has_own_draws]
                found.usage.has_failed = probe.context.facts.notices.withholds(found.usage)
                if found.metric:
                    self._waiting[name] = found
                else:
                    self._store(name, found)
        self._raise_first_failure()

    def show_next_step(self, probe: Probe) -> None:
        for name, view in self._views(probe, list(self._waiting)):
            waiting, results = self._waiting.pop(name), dict[str, _Result]()
            step, usage = int(waiting.row.step[0]), waiting.usage
            assert waiting.metric is not None
            with self._running(name, step, view, usage, results):
                try:
                    waiting.metric.send(view)
                except StopIteration as finished:
                    row = _as_table(step, finished.value, waiting.row.attrs, usage, view)
                    results[name] = _Result(row, usage)
                else:
                    waiting.metric.close()
                    raise ValueError("it yielded twice; a metric can see one next step only")
            if results:
                usage.has_failed = probe.context.facts.notices.withholds(usage)
                self._store(name, results[name])
        self._raise_first_failure()

    def waiting_rows(self) -> dict[str, Table]:
        """What `stop_waiting` would store."""
        return {name: result.as_stored() for name, result in self._waiting.items()}

    def stop_waiting(self) -> None:
        """No step follows, so store what the waiting metrics have."""
        while self._waiting:
            self._store(*self._waiting.popitem())
        self._raise_first_failure()

    def _views(
        self, probe: Probe, names: list[str], later: Sequence[str] = ()
    ) -> Iterator[tuple[str, Probe]]:
        probes, views = {"step": probe}, {}
        for name in names:
            measure = self._measures[name]
            if measure.batch not in probes:
                is_fixed = measure.batch == "fixed"
                probes[measure.batch] = probe.on(self.fixed_batch) if is_fixed else probe.on_data()
            view = probes[measure.batch]
            views[name] = view.in_mode(measure.mode) if measure.mode else view
            if announce := getattr(measure.metric, "announce", None):
                announce(views[name])
        last_with_curvature = {
            view: name for name, view in views.items() if _may_use_curvature(self._measures[name])
        }
        is_needed_later = any(_may_use_curvature(self._measures[name]) for name in later)
        for name, view in views.items():
            yield name, view
            if last_with_curvature.get(view) == name and not is_needed_later:
                view.free_curvature()
            if probe.objective.ranks.any(view.was_modified()):
                return  # the remaining metrics would read wrong numbers

    @contextmanager
    def _running(
        self, name: str, step: int, probe: Probe, usage: Usage, results: dict[str, _Result]
    ) -> Iterator[None]:
        try:
            together = probe.objective.ranks.together()
            with self._costs.metric(name, step == probe.step), together, torch.enable_grad():
                counting = temporarily(probe.context.facts.notices, "usage", usage)
                with (
                    _guarded(self._measures[name].metric, probe, f"{name} {step} {probe.step}"),
                    counting,
                ):
                    yield
                _check_unmodified(probe)
        except Exception as error:
            results.pop(name, None)  # it may have failed on another rank only
            self._failures.append(MetricError.caused_by(error, name, step))

    def _store(self, name: str, result: _Result) -> None:
        row = result.as_stored()
        try:
            self._writer.add_row(name, row)
        except ValueError as error:
            self._failures.append(MetricError.caused_by(error, name, int(row.step[0])))

    def _raise_first_failure(self) -> None:
        failures, self._failures = self._failures, []
        if failures:
            for other in failures[1:]:
                failures[0].add_note(f"Also, {other}")
            raise failures[0]


@contextmanager
def _guarded(metric: Any, probe: Probe, seed: str) -> Iterator[None]:
    """Even a metric that reaches for the model by itself finds only a disposable copy.

    Its random numbers follow from `seed`, so they are new at each step and a resume repeats them.
    The built-in metrics use nothing but the probe, and are spared all this.
    """
    with ExitStack() as stack:
        if not is_built_in(metric):
            stack.enter_context(probe.model())
            seed_all(zlib.crc32(seed.encode()))
            for optimizer in probe.objective.tracked.optimizers:  # a look-up adds an entry
                if isinstance(state := getattr(optimizer, "state", None), dict):
                    with suppress(AttributeError):  # a wrapper's may be read-only
                        stack.enter_context(temporarily(optimizer, "state", copy.copy(state)))
        yield


def _may_use_curvature(measure: Measure) -> bool:
    return getattr(measure.metric, "uses_curvature", not is_built_in(measure.metric))


def _first_row(metric: Generator[Any, Any, Any], probe: Probe) -> Any:
    state = vars(probe.objective.tracked.model)
    try:
        row = next(metric)
    except StopIteration as finished:
        return finished.value
    if vars(probe.objective.tracked.model) is not state:
        metric.close()
        raise ValueError("it yielded inside `with probe.model()`; leave that block first")
    return row


def _if_waiting(result: Any) -> Generator[Any, Any, Any] | None:
    is_open = isinstance(result, Generator) and inspect.getgeneratorstate(result) != "GEN_CLOSED"
    return result if is_open else None


def _as_table(step: int, row: Any, attrs: dict[str, Any], usage: Usage, probe: Probe) -> Table:
    whole = probe.objective.placement.in_full(row)
    chosen = {key: v for key, v in usage.attrs.items() if attrs.get(key, "auto") == "auto"}
    return as_row(step, whole, attrs | chosen)


def _check_unmodified(probe: Probe) -> None:
    if probe.was_modified():
        raise ValueError("it changed one of the probe's tensors in place; clone it first")


def _conditions(probe: Probe) -> dict[str, str]:
    types = sorted({str(part.dtype).removeprefix("torch.") for part in probe.params.values()})
    return {
        "mode": probe.mode,
        "precision": ", ".join(types),
        "execution": "eager, without autocast or TF32",
    }
