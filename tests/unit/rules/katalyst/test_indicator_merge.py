import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from podfit.api import annotations as keys
from podfit.api.profile_summaries import summarize_spd
from podfit.api.spd import Declaration, Indicators, PluginResult
from podfit.rules.katalyst.spd.indicators import combine, merge_results, plugins_that_wrote, undeclared
from tests.harness.profiles import spd


def result(at=1, plugin="p", declared="abc", **currents):
    status = [{"name": name, "current": value} for name, value in currents.items()]
    declaration = Declaration(business_status=tuple(declared))
    return PluginResult(plugin=plugin, at=at, declaration=declaration, indicators={"businessStatus": status})


def holding(*entries, **fields):
    return summarize_spd(spd(status={"businessStatus": list(entries)}, **fields))


def currents(profile):
    return [(entry["name"], entry.get("current")) for entry in profile.status["businessStatus"]]


def test_a_known_name_keeps_its_place_and_its_unknown_fields():
    merged = merge_results(holding({"name": "b", "current": 0, "unit": "ms"}, {"name": "x"}), [result(a=1, b=2)])
    assert currents(merged) == [("b", 2), ("x", None), ("a", 1)]
    assert merged.status["businessStatus"][0]["unit"] == "ms"


def test_only_entries_that_the_plugin_wrote_are_pruned():
    written = merge_results(holding({"name": "by-hand"}), [result(a=1, b=2, c=3)])
    narrowed = merge_results(written, [result(2, declared="c")])
    assert currents(narrowed) == [("by-hand", None), ("c", 3)]
    switched_off = merge_results(narrowed, [PluginResult(plugin="p", at=3)])
    assert switched_off == holding({"name": "by-hand"})


def test_retiring_a_plugin_spares_what_another_has_taken_over():
    taken = merge_results(holding(), [result(a=1), result(2, "successor", a=1)])
    assert plugins_that_wrote(taken) == ["successor"]
    assert merge_results(taken, [PluginResult(plugin="p", at=3)]) == taken


def test_a_late_result_does_not_undo_a_newer_one():
    newer = merge_results(holding(), [result(5, a=2)])
    assert merge_results(newer, [result(4, a=1)]) == newer


def test_the_same_values_later_are_no_change():
    written = merge_results(holding(), [result(1, a=1)])
    assert merge_results(written, [result(2, a=1)]) == written


def test_undeclared_entries_are_left_out_and_named():
    offered = result(a=1, z=2)
    assert currents(merge_results(holding(), [offered])) == [("a", 1)]
    assert [*undeclared(offered.indicators, offered.declaration)] == ["businessStatus 'z'"]


@pytest.mark.parametrize("name", ["businessIndicator", "systemIndicator", "extendedIndicator", "businessStatus"])
def test_a_declared_name_covers_those_that_begin_with_it(name):
    entries = [{"name": each} for each in ("latency_p99", "late", "p99_latency")]
    offered = PluginResult(plugin="p", at=1, declaration={name: ["latency"]}, indicators={name: entries})
    merged = merge_results(holding(), [offered])
    assert [each["name"] for each in (merged.spec | merged.status)[name]] == ["latency_p99"]
    assert [*undeclared(offered.indicators, offered.declaration)] == [f"{name} 'late'", f"{name} 'p99_latency'"]


def test_a_scope_covers_only_itself():
    metrics = {"aggMetrics": [{"aggregator": "avg", "scope": "load-1m"}]}
    offered = PluginResult(plugin="p", at=1, declaration={"aggMetrics": ["load"]}, indicators=metrics)
    assert merge_results(holding(), [offered]) == holding()


@pytest.mark.parametrize(
    ("declared", "kept"), [(["latency"], ["latency_p50", "latency_p99"]), (["latency_p9"], ["latency_p99"]), ([], [])]
)
def test_a_longer_name_stays_through_a_restart_and_goes_with_its_declaration(declared, kept):
    written = merge_results(
        holding({"name": "latency_sla"}), [result(1, "p", ["latency"], latency_p50=1, latency_p99=2)]
    )
    assert [name for name, _ in currents(merge_results(written, [result(2, "p", declared)]))] == ["latency_sla", *kept]


@pytest.mark.parametrize(("second", "owner"), [("latency_p99", "second"), ("latency_p", "first"), ("lat", "first")])
def test_two_plugins_do_not_take_turns_at_an_entry(second, owner):
    def polls(at):
        return [result(at, "first", ["latency"], latency_p99=1), result(at + 1, "second", [second], latency_p99=2)]

    merged = merge_results(holding(), polls(1))
    assert plugins_that_wrote(merged) == [owner]
    assert [merge_results(merged, [each]) for each in polls(3)] == [merged] * 2
    assert len(plugins_that_wrote(merge_results(merged, [PluginResult(plugin=owner, at=3), *polls(4)]))) == 1


def test_metrics_go_by_scope_and_aggregator():
    others = [{"aggregator": "avg", "items": []}, {"aggregator": "avg", "scope": "other"}]
    mine = [{"aggregator": "avg", "scope": "a/b"}, {"aggregator": "max", "scope": "a/b"}]
    offered = PluginResult(plugin="p", at=1, declaration={"aggMetrics": ["a/b"]}, indicators={"aggMetrics": mine})
    merged = merge_results(summarize_spd(spd(status={"aggMetrics": others})), [offered])
    assert merged.status["aggMetrics"] == others + mine
    assert merge_results(merged, [PluginResult(plugin="p", at=2)]).status["aggMetrics"] == others


def test_an_extended_update_replaces_the_percentage_too_and_stores_no_null():
    profile = holding(extendedIndicator=[{"name": "e", "baselinePercent": 5}])
    update = Indicators(extended_indicator=[{"name": "e", "indicators": {"on": True, "off": None}}])
    offered = PluginResult(plugin="p", at=1, declaration={"extendedIndicator": ["e"]}, indicators=update)
    assert merge_results(profile, [offered]).spec["extendedIndicator"] == [{"name": "e", "indicators": {"on": True}}]


def test_a_broken_record_is_replaced():
    merged = merge_results(holding(annotations={keys.PLUGIN_ENTRIES: "[1"}), [result(a=1)])
    assert plugins_that_wrote(merged) == ["p"]


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(0, 3)), min_size=1, max_size=5))
def test_combining_results_equals_merging_them_in_turn_and_merging_again_changes_nothing(updates):
    results = [result(at, **update) for at, update in enumerate(updates)]
    combined = results[0]
    for later in results[1:]:
        combined = combine(later, combined)
    merged = merge_results(holding(), [combined])
    assert merged.status == merge_results(holding(), results).status
    assert merge_results(merged, [combined]) == merged
