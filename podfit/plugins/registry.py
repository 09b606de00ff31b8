"""Finds plugins and recommenders by name: the built-in ones, and those that installed packages register."""

import logging
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from importlib.metadata import EntryPoint, entry_points
from itertools import combinations
from typing import TypeVar

from podfit.api.advised import KATALYST_NAMES
from podfit.api.recommendation import RecommendationSpec
from podfit.api.spd import Declaration
from podfit.errors import PodfitError
from podfit.plugins.avg_load import AvgLoadToCpuRequest
from podfit.plugins.interfaces import CannotRecommend, IndicatorPlugin, Recommender, Subject

_Built = TypeVar("_Built")
_log = logging.getLogger(__name__)


def load_indicator_plugins(
    names: Sequence[str], built_in: Mapping[str, Callable[[], object]]
) -> dict[str, IndicatorPlugin]:
    factories = _factories("podfit.indicator_plugins", built_in)
    plugins = {}
    for name in dict.fromkeys(names):
        if name not in factories:
            installed = ", ".join(sorted(factories))
            raise PodfitError(f"--spd-indicator-plugins: no plugin is named {name!r}; installed: {installed}")
        label = f"indicator plugin {name}"
        plugin = plugins[name] = _build(label, factories[name], IndicatorPlugin)  # type: ignore[type-abstract]
        if not isinstance(getattr(plugin, "declaration", None), Declaration):
            raise PodfitError(f"{label}: its `declaration` must be a podfit.plugins.Declaration")
        _check_durations(label, interval=plugin.interval, timeout=plugin.timeout)
    _refuse_overlap(plugins)
    return plugins


def load_recommenders() -> dict[str, Recommender]:
    """Nobody switched these on, so a broken one does not stop podfit: it tells the VPAs that name it."""
    recommenders: dict[str, Recommender] = {}
    for name, factory in _factories("podfit.recommenders", {"AvgLoadToCpuRequest": AvgLoadToCpuRequest}).items():
        if name in KATALYST_NAMES:
            _log.warning("the installed recommender %s is not loaded: podfit's own has that name", name)
            continue
        label = f"recommender {name}"
        try:
            recommenders[name] = _build(label, factory, Recommender)  # type: ignore[type-abstract]
            _check_durations(label, timeout=recommenders[name].timeout)
        except PodfitError as error:
            _log.warning("%s", error)
            recommenders[name] = _Broken(str(error))
    return recommenders


def describe_failure(error: BaseException) -> str:
    """One bounded line, fit for a log or a condition."""
    text = " ".join(str(error).split())
    return (text if isinstance(error, PodfitError) else f"{type(error).__name__}: {text}".rstrip(": "))[:400]


class _Broken(Recommender):
    def __init__(self, message: str) -> None:
        self._message = message

    def recommend(self, subject: Subject) -> RecommendationSpec:
        raise CannotRecommend("RecommenderFailed", self._message)


def _factories(group: str, built_in: Mapping[str, Callable[[], object]]) -> dict[str, Callable[[], object]]:
    def deferred(entry_point: EntryPoint) -> Callable[[], object]:
        return lambda: entry_point.load()()

    return {**{entry.name: deferred(entry) for entry in entry_points(group=group)}, **built_in}


def _build(label: str, factory: Callable[[], object], base: type[_Built]) -> _Built:
    try:
        built = factory()
    except (Exception, SystemExit) as error:
        raise PodfitError(f"{label} cannot start: {describe_failure(error)}") from error
    if not isinstance(built, base):
        raise PodfitError(f"{label} cannot start: it is not a podfit.plugins.{base.__name__}")
    return built


def _check_durations(label: str, **durations: object) -> None:
    for name, value in durations.items():
        if not isinstance(value, timedelta) or value <= timedelta(0):
            raise PodfitError(f"{label}: its `{name}` must be a positive timedelta, not {value!r}")


def _refuse_overlap(plugins: Mapping[str, IndicatorPlugin]) -> None:
    """Two writers of one entry would overwrite each other at every poll."""
    for first, second in combinations(plugins, 2):
        others = plugins[second].declaration.to_json()
        for list_name, names in plugins[first].declaration.to_json().items():
            if shared := sorted({*names} & {*others[list_name]}):
                raise PodfitError(f"indicator plugins {first} and {second} both declare {list_name} {shared[0]!r}")
