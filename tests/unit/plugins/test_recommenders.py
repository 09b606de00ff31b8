from datetime import UTC, datetime
from importlib.metadata import EntryPoint

import pytest

from podfit.api.spd import Spd
from podfit.plugins import CannotRecommend, Profile, Subject, registry
from podfit.plugins.avg_load import AvgLoadToCpuRequest
from tests.harness.profiles import metrics_item, recommended, spd

NOW = 1_700_000_000


def subject(*entries):
    profile = Profile(namespace="n", name="web", spd=Spd.model_validate(spd(status={"aggMetrics": entries})))
    return Subject(now=datetime.fromtimestamp(NOW, UTC), profile=profile)


def entries_of(spec):
    return spec.to_json()["containerRecommendations"]


def loads(window, **by_container):
    return metrics_item(NOW, window, **{name: {"pod_cpu_load_1min": load} for name, load in by_container.items()})


def test_average_load_is_exact_weighted_and_per_container():
    items = [loads("1h", b="11m", a="1"), loads("3h", a="3"), loads("0s", a="100", c="1")]
    without_load = {"aggregator": "avg", "items": [metrics_item(NOW, "1h", a={"cpu": "9"})]}
    spec = AvgLoadToCpuRequest().recommend(subject(without_load, {"aggregator": "avg", "items": items}))
    assert entries_of(spec) == [
        recommended("a", requests={"cpu": "2500m"}),
        recommended("b", requests={"cpu": "11m"}),
    ]


def test_average_load_says_what_it_lacks():
    with pytest.raises(CannotRecommend, match="no avg entry with pod_cpu_load_1min"):
        AvgLoadToCpuRequest().recommend(subject({"aggregator": "max", "items": [loads("1h", a="1")]}))


def test_an_installed_recommender_cannot_take_a_name_of_podfit_s_own(monkeypatch, caplog):
    target = "podfit.plugins.avg_load:AvgLoadToCpuRequest"
    installed = [EntryPoint(name, target, "podfit.recommenders") for name in ("Usage", "podfit", "Mine")]
    monkeypatch.setattr(registry, "entry_points", lambda group: installed)
    assert registry.load_recommenders().keys() == {"AvgLoadToCpuRequest", "Mine"}
    assert "recommender Usage is not loaded" in caplog.text
