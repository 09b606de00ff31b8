"""Whatever an API server would store, the rules give each pod an action or a reason, and never raise."""

import json

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from activities.vpa.payloads import Planned, Report
from podfit.api import annotations as keys
from podfit.api.kinds import DEPLOYMENT
from podfit.api.vpa import Flavor
from podfit.rules.katalyst.current import resource_lists
from podfit.rules.katalyst.status import conditions_for, status_patch
from podfit.rules.katalyst.upkeep import plan_upkeep
from podfit.rules.model.context import gather
from podfit.rules.model.options import Options, ResizeMethod
from podfit.rules.planner import plan
from tests.harness import objects
from tests.harness.profiles import state_of, stored
from workflows.converter import DATA_CONVERTER

NOW = 1_700_000_100.0
EXTREMES = ["0", "1n", "1e-100", "8Ei", "9223372036854775808", "1e30", "1e100", "9" * 100]


def mostly(usual, odd):
    """One oddity mostly hides the next, so each has to be rare."""
    return st.integers(0, 7).flatmap(lambda roll: odd if roll == 7 else usual)


def one(*values):
    return st.sampled_from(values)


def record(**fields):
    return st.fixed_dictionaries(fields)


def partial(**fields):
    return st.fixed_dictionaries({}, optional=fields)


junk = one(None, True, -1, 1e300, "", "../x", "\0", "é" * 300, [], [None], [[]], {}, {"": {}}, [{"a": 1}])
stored_quantity = mostly(one("50m", "100m", "1", "64Mi"), one(*EXTREMES))
any_quantity = mostly(stored_quantity, one("-1", "-1Gi", "1e999999999", "1e-999999999", 5, "lots") | junk)
amounts = mostly(partial(cpu=any_quantity, memory=any_quantity, **{"ephemeral-storage": any_quantity}), junk)
container_name = mostly(st.just("app"), one("*", "*pods", "other") | junk)
number = mostly(one(0, 1, int(NOW) - 5), one(-1, -99, 2**63, -(2**63), 10**400, 1e300, float("nan"), float("inf")))
size = st.lists(mostly(one(100, 200, None), number), min_size=4, max_size=4)
sizes = partial(app=size, other=size)
goals = partial(app=st.tuples(size), other=st.tuples(size, size, size))

state_1 = partial(
    rollout=record(id=st.just("r"), targets=goals, former=sizes, stage=number, soakFrom=number, superseded=number),
    rejected=record(change=st.just("r"), targets=goals, former=sizes, at=number, cause=st.just("")),
    wave=record(at=number, pods=one([], ["Pod-web-0"], ["gone"]), targets=goals, newest=number),
    unsized=record(pod=st.just("web-0"), created=number, targets=goals),
    forcedAt=number,
)
setback = record(
    kind=one("withdrawn", "refused", "restoreRefused"),
    reason=one("Infeasible", "Deferred", "Refused", "?"),
    sizes=sizes,
    at=number,
    count=number,
)
last_change_1 = partial(
    at=number,
    change=st.just("r"),
    former=sizes,
    to=sizes,
    origin=sizes,
    oom=number,
    setback=setback,
    withdrawals=number,
)
moment = one(0, 1, int(NOW) - 5, int(NOW) + 3600, 2**36 - 1)
stored_amount = one("0", "100m", "64Mi", "128Mi", "-1", "1e30")
stored_size = partial(requests=partial(cpu=stored_amount, memory=stored_amount), limits=partial(memory=stored_amount))
stored_sizes = partial(app=stored_size, other=stored_size)
floor = record(
    container=one("app", "other"),
    resource=one("cpu", "memory"),
    tooLittle=stored_size,
    instead=stored_size,
    proven=st.booleans(),
    cause=st.just(""),
    incident=st.just(""),
    until=moment,
)
raised = record(sizes=stored_sizes, at=moment)
state_2 = partial(
    proven=stored_sizes,
    provenAt=moment,
    trial=record(before=stored_sizes, to=stored_sizes, targets=stored_sizes, stage=moment, since=moment),
    floors=st.lists(floor, max_size=2),
    hold=record(undone=st.booleans(), sizes=stored_sizes, tried=stored_sizes, at=moment, until=moment),
    template=stored_sizes,
    templateRaised=raised,
    evictions=record(at=moment, pods=one([], ["gone"]), to=stored_sizes, newest=moment),
    refused=record(reason=one("Forbidden", "?"), detail=st.just("")),
)
last_change_2 = partial(
    at=moment,
    before=stored_sizes,
    to=stored_sizes,
    proven=stored_sizes,
    origin=stored_sizes,
    clockAhead=moment,
    raised=raised,
    raises=one(2, 8),
    raisedWhileDown=st.just(["app", "other"]),
    refusal=record(
        kind=one("withdrawn", "refused"),
        reason=one("Error", "?"),
        sizes=stored_sizes,
        resources=one([], ["memory"], ["?"]),
        at=moment,
    ),
)
state = state_1 | state_2.map(lambda fields: fields | {"v": 2})
last_change = last_change_1 | last_change_2.map(lambda fields: fields | {"v": 2})
garbage = one("", " ", "{", "null", "[]", '{"v":3}', "[" * 5000, "é\0", "1e999999999")


def annotations(values):
    return st.fixed_dictionaries({}, optional={key: mostly(value, garbage) for key, value in values.items()})


vpa_annotations = annotations(
    {
        keys.STATE: state.map(json.dumps),
        keys.STAGES: one("1,100%", "999999"),
        keys.SOAK: one("0", "1s", "999999999999d"),
        keys.MAX_STEP: one("0.001%", "9999%"),
        keys.WINDOW: one("always", "00:00-00:01 UTC"),
        keys.RETENTION_POLICY: st.just("retain"),
    }
)
pod_annotations = annotations(
    {
        keys.LAST_CHANGE: last_change.map(json.dumps),
        keys.OBSERVED_CONTAINERS: st.just("app"),
        keys.RESIZE_RESOURCES: mostly(partial(app=mostly(partial(requests=amounts), junk)), junk).map(json.dumps),
    }
)
workload_annotations = annotations({keys.VPA_NAME: st.just("web"), keys.SELECTOR: one("app=web", "app in (", "app>1")})


def listed(entry):
    return mostly(st.lists(mostly(entry, junk), min_size=1, max_size=2), junk)


target_ref = mostly(st.just(objects.target_ref("web")), partial(apiVersion=junk, kind=junk, name=junk) | junk)
side = mostly(record(target=amounts) | partial(target=amounts, current=amounts), junk)
katalyst_entry = record(containerName=container_name, requests=side) | partial(
    containerName=container_name, limits=side
)
katalyst = record(
    spec=record(targetRef=target_ref, updatePolicy=mostly(st.just({"podUpdatingStrategy": "Inplace"}), junk)),
    status=st.fixed_dictionaries(
        {"containerResources": listed(katalyst_entry)},
        optional={
            "podResources": listed(partial(podName=one("web-0"), containerRecommendations=listed(katalyst_entry))),
            "conditions": listed(record(type=mostly(one("Other"), junk), status=one("True"))),
        },
    ),
)
policy = partial(containerName=container_name, minAllowed=amounts, maxAllowed=amounts, controlledResources=junk)
recommended = record(containerName=container_name, target=amounts, lowerBound=amounts, upperBound=amounts)
standard = record(
    spec=record(
        targetRef=target_ref,
        updatePolicy=partial(updateMode=one("InPlaceOrRecreate", "InPlace"), minReplicas=one(1, -1, 2**63)),
        resourcePolicy=partial(containerPolicies=listed(policy)),
    ),
    status=mostly(record(recommendation=record(containerRecommendations=listed(recommended))), junk),
)
# The stand-in for the standard CRD takes anything, even as the whole spec.
vpas = st.tuples(st.just(Flavor.KATALYST), katalyst) | st.tuples(
    st.just(Flavor.STANDARD), mostly(standard, partial(spec=junk, status=junk))
)
resources = mostly(
    st.just(objects.resources(objects.DEFAULT_REQUESTS, objects.DEFAULT_LIMITS)),
    partial(
        requests=partial(cpu=one(*EXTREMES), memory=stored_quantity, **{"ephemeral-storage": one(*EXTREMES)}),
        limits=partial(cpu=stored_quantity, memory=one(*EXTREMES)),
    ),
)
pods = st.tuples(resources, resources, pod_annotations, one("Completed", "OOMKilled"))
usual = [objects.resources({"cpu": cpu, "memory": "64Mi"}, objects.DEFAULT_LIMITS) for cpu in ("100m", "150m")]
records = record(**{keys.LAST_CHANGE: last_change.map(json.dumps)})
recorded_pods = st.tuples(one(*usual), one(*usual), records, one("Completed", "OOMKilled"))


def sound_vpa(mode, target):
    if mode == "Inplace":
        status = {"containerResources": [objects.katalyst_target(requests=target)]}
        return Flavor.KATALYST, {"spec": objects.katalyst_vpa()["spec"], "status": status}
    status = {"recommendation": {"containerRecommendations": [objects.recommendation(target)]}}
    return Flavor.STANDARD, {"spec": objects.standard_vpa(mode=mode)["spec"], "status": status}


sound_vpas = st.builds(
    sound_vpa,
    one("Inplace", "InPlaceOrRecreate", "Recreate"),
    one({"cpu": "150m"}, {"memory": "32Mi"}, {"cpu": "1e60"}),
)


def running_pod(name, owner, wanted, running, notes, ended):
    body = objects.pod(name, labels={"app": "web"}, annotations=notes, owner=owner, pod_spec={"nodeName": "node"})
    body["spec"]["containers"][0]["resources"] = wanted
    last = {"terminated": {"reason": ended, "finishedAt": "2023-11-14T22:14:00Z"}}
    container = {"name": "app", "resources": running, "state": {"running": {}}, "lastState": last}
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}], "containerStatuses": [container]}
    return stored(body | {"status": status | {"startTime": "2023-11-14T22:13:20Z"}})


QUICK = settings(max_examples=150, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))


@QUICK
@given(vpas, vpa_annotations, workload_annotations, st.lists(pods, max_size=2), one(*ResizeMethod))
def test_the_rules_never_raise_on_odd_objects(vpa_parts, vpa_notes, workload_notes, pod_parts, method):
    run_rules(vpa_parts, vpa_notes, workload_notes, pod_parts, method)


@QUICK
@given(
    sound_vpas,
    state,
    one("none", "1,100%"),
    one("1s", "999999999999d"),
    st.lists(recorded_pods, min_size=1, max_size=2),
)
def test_the_rules_never_raise_on_records_that_podfit_did_not_write(vpa_parts, stored_state, stages, soak, pod_parts):
    notes = {keys.STATE: json.dumps(stored_state), keys.STAGES: stages, keys.SOAK: soak}
    run_rules(vpa_parts, notes, {}, pod_parts, ResizeMethod.SUBRESOURCE)


def run_rules(vpa_parts, vpa_notes, workload_notes, pod_parts, method):
    flavor, fields = vpa_parts
    workload = stored(objects.workload(DEPLOYMENT, "web", replicas=2, annotations=workload_notes))
    raw = stored({"kind": flavor.kind.name, "metadata": {"name": "web", "annotations": vpa_notes}, **fields})
    cluster = state_of(workload, raw, *(running_pod(f"web-{n}", workload, *each) for n, each in enumerate(pod_parts)))
    vpa = cluster.vpas[flavor].get("default", "web")
    options = Options(resize_method=method, use_admission_controller_status=False)

    context, pod_set = gather(vpa, cluster, options, NOW)
    decided = plan(context, pod_set, options, NOW)

    assert [verdict.pod for verdict in decided.verdicts] == sorted(pod.name for pod in pod_set.pods)
    assert not (vpa.problem and decided.steps)
    assert decided.look_again_at is None or decided.look_again_at - NOW < float("inf")
    if flavor is Flavor.KATALYST:
        plan_upkeep("default", "web", vpa, context.match.workload, cluster)
        status_patch(context, conditions_for(context, decided, options), resource_lists(vpa, pod_set.pods), NOW)
    # A payload that cannot be read back would fail its workflow task for ever.
    converter, report = (
        DATA_CONVERTER.payload_converter,
        Report(context=context, version="1", planned=Planned(plan=decided)),
    )
    assert converter.from_payloads(converter.to_payloads([report]), [Report])[0].planned.plan.steps == decided.steps
