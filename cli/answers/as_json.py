"""The `-o json` output. It is a public format: add fields, and never rename or remove one."""

from cli.answers.assessment import Assessment, PodAnswer, Totals, grand_totals
from cli.answers.background import Background
from podfit.api.base import Json
from podfit.api.times import format_time
from podfit.rules.admission.preview import Preview
from podfit.rules.model.plan import Adjusted


def status_json(assessments: list[Assessment], notes: list[str]) -> Json:
    return {"vpas": [_vpa(each) for each in assessments], "totals": _totals(grand_totals(assessments)), "notes": notes}


def plan_json(assessments: list[Assessment], notes: list[str]) -> Json:
    return status_json(assessments, notes) | {"vpas": [_vpa_with_pods(each) for each in assessments]}


def explain_json(found: Assessment, background: Background, notes: list[str]) -> Json:
    changes = [{"time": format_time(at), "reason": reason, "message": text} for at, reason, text in background.changes]
    run = {"workflowId": background.workflow_id or None, "url": background.url or None}
    return _vpa_with_pods(found) | {
        "advice": background.recommender or None,
        "origins": {
            name: [{"by": by, "detail": what} for by, what in steps] for name, steps in background.origins.items()
        },
        "holds": background.holds,
        "changes": changes,
        **run,
        "notes": notes,
    }


def _vpa(found: Assessment) -> Json:
    vpa = found.vpa
    return {
        "kind": vpa.flavor,
        "namespace": vpa.namespace,
        "name": vpa.name,
        "target": f"{vpa.target.kind}/{vpa.target.name}",
        "mode": vpa.mode_name,
        "state": found.state[0],
        "detail": found.state[1],
        "totals": _totals(Totals.of(found.own_pods)),
        "evictionHolds": [each._asdict() for each in found.eviction_holds],
        "hpaChanges": found.hpa_changes,
        "warnings": [{"reason": each.reason, "message": each.message} for each in found.plan.standing if each.warning],
    }


def _vpa_with_pods(found: Assessment) -> Json:
    return _vpa(found) | {"pods": [_pod(each) for each in found.pods], "newPods": found.new_pod and _new(found.new_pod)}


def _new(preview: Preview) -> Json:
    containers = [
        {"name": name, "template": size.to_resources(), "wanted": preview.sizes[name].to_resources()}
        for name, size in preview.template.items()
    ]
    boosted = {name: size.to_resources() for name, size in (preview.boosted or {}).items()}
    return {"containers": containers, "detail": preview.why_not, "boosted": boosted}


def _totals(totals: Totals) -> Json:
    requests = totals.requests
    return {
        "pods": totals.pods,
        "onTarget": totals.on_target,
        "cpuMillis": {"current": requests.cpu, "recommended": requests.recommended_cpu},
        "memoryBytes": {"current": requests.memory, "recommended": requests.recommended_memory},
    }


def _pod(answer: PodAnswer) -> Json:
    return {
        "name": answer.pod.name,
        "action": answer.step.action if answer.step else None,
        "reason": answer.verdict.reason,
        "detail": answer.verdict.detail,
        "containers": [
            {
                "name": name,
                "current": size.to_resources(),
                "wanted": answer.wanted.get(name, size).to_resources(),
                "trail": [_adjusted(each) for each in answer.verdict.trail if each.container == name],
            }
            for name, size in answer.pod.current_sizes.items()
        ],
    }


def _adjusted(line: Adjusted) -> Json:
    return {
        "by": line.by,
        "before": line.before.to_resources(),
        "after": line.after.to_resources(),
        "detail": line.detail,
    }
