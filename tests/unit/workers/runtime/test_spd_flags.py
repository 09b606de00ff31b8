import pytest
from pydantic import ValidationError

from workers.runtime.settings.profiles import ProfileSettings


def test_katalyst_s_spellings_become_options():
    options = ProfileSettings(
        spd_workload_resources="deployments.v1.apps,replicationcontrollers.v1",
        spd_qos_baseline_percent="shared_cores=0,dedicated_cores=100",
        pod_annotation_qos_level_reclaimed_selector="tier=batch,cheap=",
    ).spd_options()
    assert options.workload_resources == {"deployments.apps", "replicationcontrollers"}
    assert options.qos_baseline_percent == {"shared_cores": 0, "dedicated_cores": 100}
    assert options.qos_selectors["reclaimed_cores"] == {"tier": "batch", "cheap": ""}


@pytest.mark.parametrize(
    ("flag", "value", "cause"),
    [
        ("spd_qos_baseline_percent", "shared_cores=101", "not a percentage"),
        ("spd_qos_baseline_percent", "shared=1", "not one of shared_cores"),
        ("pod_annotation_qos_level_system_selector", "tier", "not a pair"),
        ("spd_workload_resources", "deployments", "not a resource"),
        ("spd_workload_label_selector", "a b", "not a label selector"),
        ("prometheus_selector", "cluster=prod", "not a list of label matchers"),
    ],
)
def test_a_bad_value_is_refused_with_its_cause(flag, value, cause):
    with pytest.raises(ValidationError, match=cause):
        ProfileSettings(**{flag: value})


def test_the_token_is_in_no_printed_form():
    settings = ProfileSettings(prometheus_bearer_token="hunter2")
    assert settings.prometheus_options().bearer_token == "hunter2"
    assert "hunter2" not in repr(settings) + repr(settings.prometheus_options())
