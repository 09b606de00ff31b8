"""A workload with the sizes to export."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from cli.scan.inventory import Inventory, take_inventory
from cli.scan.policies import read_policies
from cli.scan.settings import ScanSettings
from cli.shared.output import counted
from cli.shared.vpa_plan import with_recommendation
from podfit.api import annotations as keys
from podfit.api.advised import summarize_advised
from podfit.api.base import Json
from podfit.api.baseline import format_baseline
from podfit.api.kinds import JOB
from podfit.api.pod import Pod
from podfit.api.records.usage import CpuSummary
from podfit.api.size import RESOURCES, UNSET, Peak, Size, Sizes, format_amount
from podfit.api.vpa import Vpa
from podfit.api.workload import Workload
from podfit.kube.client import KubeClient
from podfit.rules.admission.end_size import end_size
from podfit.rules.admission.preview import pod_from_template
from podfit.rules.advice.all_day import for_all_day, stored_cpu
from podfit.rules.advice.remarks import KNOWN_PEAK, what_holds
from podfit.rules.model.options import Options
from podfit.rules.savings.baseline import changed_requests, exported_baseline, extended
from podfit.rules.savings.footprint import Footprint, footprint_of
from podfit.rules.savings.prices import Requests

_NO_ADVICE = "there is no recommendation yet"


class Sized(NamedTuple):
    workload: Workload
    sizes: Sizes
    raw: Json
    """The object in the cluster."""
    reasons: Mapping[str, str] = {}
    peaks: Mapping[str, Peak] = {}
    saved_at: Callable[[Sizes], Requests] = lambda _: Requests()
    """What all its pods would save with these sizes. A container that is left out stays as it is."""
    before: Sizes = {}  # noqa: RUF012 (never changed)
    """What a pod gets from the template today."""

    @property
    def baseline(self) -> str:
        """For the annotation. What an earlier export has recorded stays."""
        changed = changed_requests(self.before, {name: size.defaulted() for name, size in self.sizes.items()})
        return format_baseline(extended(exported_baseline(self.workload), changed))

    @property
    def title(self) -> str:
        return f"{self.workload.ref.kind} {self.workload.namespace}/{self.workload.name}"


class Advice(NamedTuple):
    vpa: Vpa
    source: str
    footprint: Footprint | None = None
    doubts: str = ""
    cpu: Mapping[str, CpuSummary] = {}


async def sizes_to_export(
    kube: KubeClient,
    settings: ScanSettings,
    as_installed: ScanSettings,
    namespace: str,
    selector: str,
    policies: list[Json],
    *,
    scan: bool,
) -> tuple[list[Sized], list[str]]:
    """With notes that name every workload that is left out. An empty `namespace` is all."""
    inventory = await take_inventory(kube, namespace, selector, as_installed.dynamic_resources, whole=True)
    state, options, now, advice = inventory.state, as_installed.options(), time.time(), {}
    for workload in () if scan else inventory.workloads:
        if (vpa := inventory.vpa_of(workload)) and (vpa := with_recommendation(vpa, state, now)).targets:
            advised = summarize_advised(vpa.flavor, inventory.raw_vpas[vpa.uid])
            advice[workload.uid] = Advice(vpa, vpa.title, cpu=stored_cpu(advised))
    notes = inventory.notes
    if others := [each for each in inventory.workloads if each.uid not in advice]:
        # Imported late, so that an export from VPAs starts without numpy.
        from cli.scan.run import read_workloads

        await read_policies(kube, inventory, options, policies)
        flags = settings.sizing_as(as_installed)
        reading = await read_workloads(kube, flags, options, replace(inventory, workloads=others))
        whose = f"the sizes of {counted(len(others), 'workload')} with none from a VPA" if advice else "the sizes"
        notes = [f"{whose} are from a scan, with {reading.usage.described}", *notes, *reading.notes]
        for found in reading.findings():
            doubts = ", ".join(dict.fromkeys(each.reason for each in found.remarks))
            advice[found.workload.uid] = Advice(found.vpa, "a scan", found.footprint, doubts)
    for vpa in (each for store in state.vpas.values() for each in store.values() if not scan and not selector):
        if state.workload(vpa.namespace, vpa.target) is None and vpa.namespace not in inventory.skipped:
            notes.append(f"{vpa.title} is left out: {vpa.target} is missing, or not in --dynamic-resources")
    return in_templates(inventory, advice, options, now, notes), notes


def in_templates(
    inventory: Inventory, advice: dict[str, Advice], options: Options, now: float, notes: list[str]
) -> list[Sized]:
    state, objects = inventory.state, inventory.objects or {}
    # A patch that dropped out of the next export would send its workload back to the size in the base.
    earlier = (each for each in inventory.workloads if keys.EXPORTED in each.annotations and not each.owner)
    exported = {each.uid: Sized(each, each.template, objects[each.uid]) for each in earlier}
    promised, left_out = defaultdict[str, Size](Size), dict[str, tuple[str, str]]()
    for workload in (each for each in inventory.workloads if each.uid in advice):
        (vpa, source, footprint, doubts, cpu), holder = advice[workload.uid], state.template_holder(workload)
        namespace, pod = workload.namespace, pod_from_template(workload, state)
        # An injected container is in no template, so it keeps its size, and the others have to fit beside that.
        vpa = replace(vpa, targets={name: goal for name, goal in vpa.targets.items() if name in holder.template})
        at_present, vpa = vpa, for_all_day(vpa, cpu)
        end = end_size(vpa, pod, state, options, now, proven=True, promised=promised[namespace])
        sizes = {
            name: _to_write(name, size, holder, pod) for name, size in end.sizes.items() if name in holder.template
        }
        if why := _why_not(holder) or end.problem or ("" if sizes else _NO_ADVICE):
            detail = f" ({doubts})" if doubts and why == _NO_ADVICE else ""
            left_out[workload.uid] = (why, f"{namespace}/{workload.name}{detail}")
            continue
        promised[namespace] = Size(*((a or 0) + (b or 0) for a, b in zip(promised[namespace], end.growth, strict=True)))
        held = {name: list(what_holds(name, end, vpa)) for name in sizes}
        said = [each.message for remarks in held.values() for each in remarks if each.reason != KNOWN_PEAK]
        said += [f"{vpa.title} is trying another size in stages, so this is the last proven one"] * end.on_trial
        said += _raised_for_the_day(at_present, vpa)
        if others := [name for name in holder.template if name not in sizes]:
            said.append(f"no recommendation for container {', '.join(others)}")
        notes += [f"{namespace}/{workload.name}: {each}" for each in said]
        footprint = footprint or footprint_of(workload, state.pods_under(namespace, workload.ref), pod)
        exported[holder.uid] = Sized(
            holder,
            (exported[holder.uid].sizes if holder.uid in exported else {}) | sizes,
            objects[holder.uid],
            {name: "; ".join([_asked(vpa, name, source), *(each.message for each in held[name])]) for name in sizes},
            vpa.peaks,
            partial(_saved_at, footprint),
            pod.sizes,
        )
    by_cause = defaultdict[str, list[str]](list)
    for why, name in (each for uid, each in left_out.items() if uid not in exported):
        by_cause[why].append(name)
    notes += [
        f"no patch for {counted(len(names), 'workload')}, since {why}: {', '.join(names)}"
        for why, names in by_cause.items()
    ]
    return sorted(exported.values(), key=lambda each: (each.workload.namespace, each.workload.ref))


def _raised_for_the_day(at_present: Vpa, all_day: Vpa) -> Iterator[str]:
    for name, goal in all_day.targets.items():
        now, busy = (format_amount("cpu", each.size.cpu_request) for each in (at_present.targets[name], goal))
        if now != busy:
            yield f"container {name}'s CPU target is {now} at this hour, and {busy} for its busy hours"


def _why_not(holder: Workload) -> str:
    if holder.owner:
        return "another controller makes them"
    return "a Job's template cannot be changed" if holder.ref.kind == JOB.name else ""


def _to_write(name: str, size: Size, holder: Workload, pod: Pod) -> Size:
    """What a LimitRange or a webhook fills in, and podfit does not change, is still left to them."""
    declared, has = holder.template[name], pod.sizes[name]
    for resource in RESOURCES:
        if size.of_resource(resource) == has.of_resource(resource):
            size = size.taking(resource, declared)
        elif size.limit(resource) == has.limit(resource):
            size = size.with_resource(resource, size.request(resource), declared.limit(resource))
    return size


def _asked(vpa: Vpa, name: str, source: str) -> str:
    target = vpa.targets[name].size if name in vpa.targets else UNSET
    amounts = [f"{format_amount(each, target.request(each))} of {each}" for each in RESOURCES if target.request(each)]
    return f"{source} recommends {' and '.join(amounts) or 'no request'}"


def _saved_at(footprint: Footprint, sizes: Sizes) -> Requests:
    whole = {name: footprint.current[name].overlaid(size.defaulted()) for name, size in sizes.items()}
    return footprint.requested({}).minus(footprint.requested(whole))
