"""Wires service profiles, plugins and recommenders into the bridge."""

import logging
from collections.abc import Callable, Coroutine
from typing import Any

from podfit.api import kinds
from podfit.api.vpa import Flavor
from podfit.plugins import IndicatorPlugin
from podfit.plugins.avg_load import AvgLoadToCpuRequest
from podfit.plugins.registry import load_indicator_plugins, load_recommenders
from podfit.plugins.usage import Usage
from workers.bridge.dispatcher import Dispatcher
from workers.bridge.node_cache_controller import NodeCacheController
from workers.bridge.polling.indicators import IndicatorPoller
from workers.bridge.polling.recommenders import RecommenderPoller
from workers.bridge.recommendation_controller import RecommendationController
from workers.bridge.spd_controller import SpdController
from workers.runtime.connection import Runtime
from workers.runtime.settings import Settings
from workers.runtime.settings.profiles import full_names

_log = logging.getLogger(__name__)


def bridge_profiles(runtime: Runtime, settings: Settings, dispatcher: Dispatcher) -> list[Coroutine[Any, Any, None]]:
    """Adds the controllers, and returns the pollers to run once the caches are filled."""
    informers, options = runtime.informers, settings.spd_options()
    plugins, recommenders = [], {}
    if settings.runs("spd"):
        _warn_about_idle_flags(settings)
        informers.watch(kinds.CNC)
        plugins = _indicator_pollers(runtime, settings)
        dispatcher.add(SpdController(informers, options, dispatcher, plugins))
        dispatcher.add(NodeCacheController(informers, options, dispatcher))
    if settings.runs("vpa"):
        recommenders = _recommender_pollers(runtime, settings, plugins)
        vpa_controller = dispatcher.controller(Flavor.KATALYST)
        dispatcher.add(RecommendationController(vpa_controller, informers, dispatcher, recommenders, plugins))
    return [*(each.run() for each in plugins), *(each.run() for each in recommenders.values())]


def _warn_about_idle_flags(settings: Settings) -> None:
    options = settings.spd_options()
    watched = {kind.full_name for kind in kinds.BUILT_IN_WORKLOADS} | full_names(settings.dynamic_resources)
    for name in sorted(options.workload_resources - watched):
        _log.warning("--spd-workload-resources: %s is not watched; add it to --dynamic-resources", name)
    rules = (options.namespaces, options.anti_namespaces, options.annotation_selector, options.label_selector)
    if any(rules) and not options.explicit_checking:
        _log.warning("the --spd-workload namespaces and selectors count only with --spd-workload-explicit-checking")


def _indicator_pollers(runtime: Runtime, settings: Settings) -> list[IndicatorPoller]:
    def prometheus() -> IndicatorPlugin:
        # Imported late, so that only a bridge that asks Prometheus loads numpy.
        from podfit.plugins.prometheus import PrometheusPlugin

        return PrometheusPlugin(settings.plugin_options())

    names = [*settings.spd_indicator_plugins, *(["prometheus"] if settings.prometheus_url else [])]
    plugins = load_indicator_plugins(names, {"prometheus": prometheus})
    return [IndicatorPoller(name, plugin, runtime.state) for name, plugin in plugins.items()]


def _recommender_pollers(
    runtime: Runtime, settings: Settings, plugins: list[IndicatorPoller]
) -> dict[str, RecommenderPoller]:
    built_in: dict[str, Callable[[], object]] = {
        "AvgLoadToCpuRequest": AvgLoadToCpuRequest,
        "Usage": lambda: Usage(settings.usage_options()),
    }
    options, period = settings.spd_options(), settings.resource_recommend_resync_vpa_period
    return {
        name: RecommenderPoller(name, recommender, runtime.state, plugins=plugins, options=options, period=period)
        for name, recommender in load_recommenders(built_in).items()
    }
