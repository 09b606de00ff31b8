"""One workload's settings: those that it should end up with, and those that it may have until its turn.

From the weakest: podfit's defaults, the policy, the namespace, the workload, the VPA itself.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from podfit.api import annotations as keys
from podfit.api.backup import Backup
from podfit.api.constraints import Namespace
from podfit.api.meta import Ref
from podfit.api.records.inherited import NOTHING, Choice, FromPolicy, Inherited, Setting, read_inherited
from podfit.api.vpa import Flavor, Mode, Vpa, generated_name
from podfit.api.workload import Workload, known_by_name
from podfit.cache.cluster import ClusterState
from podfit.rules.model.controls import asks_by_annotation, key_meant_by, parse_stages
from podfit.rules.policy.policies import Policies
from podfit.rules.policy.revision import Revision

_STAGES, _MAX_STEP = "1,25%,100%", "50%"
_MOST_OVERRIDES = 20
# Far more than any value that can be parsed.
_LONGEST_VALUE = 600


def default_pacing(*, has_stages: bool) -> dict[str, str]:
    """`has_stages` is whether `--stages` gives every VPA some."""
    return {keys.MAX_STEP: _MAX_STEP} | ({} if has_stages else {keys.STAGES: _STAGES})


@dataclass(frozen=True)
class WorkloadSettings:
    workload: Workload
    home: Namespace | None
    policies: Policies
    vpa: Vpa | None = None
    """A person's, or else the generated one."""
    backup: Backup | None = None
    """What is left of a generated one that was deleted."""
    needs_turn: bool = True

    @cached_property
    def selected_by(self) -> list[Revision]:
        """The winner first."""
        return self.policies.selecting(self.workload, self.home) if self.home and self.policies.seen else []

    def is_selected_by(self, name: str) -> bool:
        return any(each.name == name for each in self.selected_by)

    def ties_of(self, name: str) -> list[str]:
        """The others of the highest priority, if this policy is one of those."""
        highest = [each.name for each in self.selected_by if each.priority == self.selected_by[0].priority]
        return [each for each in highest if each != name] if name in highest else []

    @cached_property
    def has(self) -> Inherited:
        """A record that cannot be read is replaced."""
        with suppress(ValueError):
            return read_inherited(self._stored.get(keys.INHERITED, ""))
        return NOTHING

    @cached_property
    def wanted(self) -> Inherited:
        """What it has once every rollout is over."""
        return self._inherit(self._winner, self._overrides) if self.home and self.policies.seen else self._kept

    @cached_property
    def due(self) -> bool:
        """Whether a change of policy bears on its pods, and so has to wait for its turn."""
        if self._winner == self.has.policy and not self.has.waits:
            return False
        if not (self.needs_turn and (self.acts or self.would_act)):
            return False
        if self._effect(self.wanted) == self._effect(self._kept):
            return False
        if self.has is NOTHING:
            # A new VPA would act with or without the policy, and is safer with it.
            policy = self.policies.named(self.rolled_out_by)
            return not (self.theirs and self.acts and policy and self.theirs.created >= policy.created)
        # An edit that an override had hidden was not stored, and must not hold up the override's removal.
        return self._effect(self._inherit(self._winner, self.has.overrides)) != self._effect(self.has)

    @cached_property
    def allowed(self) -> Inherited:
        """What its VPA should have now. The label and the annotations never wait."""
        has, policies = self.has, self.policies
        if self.goes_back:
            return self.wanted
        if self.is_held and has.policy:
            return self._kept
        if not self.due and not any(each.problem for each in self.selected_by[:1]):
            return self.wanted.but(turn_at=has.turn_at if self.wanted.policy == has.policy else 0)
        if not self.is_held and (turn_at := policies.turn_at(self.rolled_out_by, self.title)):
            return self.wanted.but(turn_at=turn_at if self.wanted.policy else 0)
        if self.theirs or self.acts or (has.policy and not has.waits and self._kept.choice is not Choice.OFF):
            return self._kept
        # It needs a recommendation before its turn can prove anything.
        return self.wanted.but(waits=self.would_act)

    @property
    def goes_back(self) -> bool:
        """It has taken a revision that is undone. It needs no turn to leave that, unless for one that is untried."""
        undone = self.has.policy is not None and not self.has.waits and self.policies.is_undone(self.has.policy)
        return undone and all(map(self.policies.has_come_through, self.selected_by[:1]))

    @property
    def is_held(self) -> bool:
        """By a policy that is paused or cannot be used: the one that it has, or the one that it is going to."""
        return any(self.policies.holds(each.name) for each in (self.has.policy, self._winner) if each)

    @property
    def is_behind(self) -> bool:
        """Whether `allowed` is worth a write. An edit of a policy that changes nothing here is not."""

        def told(each: Inherited) -> tuple[object, ...]:
            return (each.policy and each.policy.name, each.overrides, each.waits, self._effect(each))

        if self.allowed == self.has and self.has is not NOTHING:
            return False
        stored = self.record(self.allowed)
        return told(read_inherited(stored or "")) != told(self.has) or bool(stored) != (keys.INHERITED in self._stored)

    def record(self, inherited: Inherited) -> str | None:
        """The annotation. A VPA that has nothing to take from it gets none."""
        more = inherited.policy or inherited.defaults or inherited.overrides.keys() - {keys.MODE}
        return inherited.encode() if more else None

    @property
    def title(self) -> str:
        return title_of(self.workload)

    @property
    def theirs(self) -> Vpa | None:
        return self.vpa if self.vpa and not self.vpa.generated else None

    @property
    def rolled_out_by(self) -> str:
        """The policy that it is going to, or else the one that it is leaving."""
        policy = self._winner or self.has.policy
        return policy.name if policy else ""

    @property
    def acts(self) -> bool:
        return self.theirs.mode is not Mode.OFF if self.theirs else self._stored.get(keys.GENERATED) == Choice.APPLY

    @property
    def would_act(self) -> bool:
        return self.acts_with(self.wanted)

    def acts_with(self, inherited: Inherited) -> bool:
        if self.theirs is None:
            return inherited.choice is Choice.APPLY
        return self.acts if self.theirs.states_mode else inherited.update_mode != "Off"

    @property
    def _stored(self) -> Mapping[str, str]:
        if self.vpa:
            return self.vpa.annotations
        return (
            self.backup.annotations if self.backup and self.backup.annotations.get(keys.GENERATED) != Choice.OFF else {}
        )

    @property
    def _winner(self) -> FromPolicy | None:
        return self.selected_by[0].gives if self.selected_by else None

    @cached_property
    def _kept(self) -> Inherited:
        has = self.has
        return self._inherit(has.policy, self._overrides).but(waits=has.waits, turn_at=has.turn_at)

    @cached_property
    def _overrides(self) -> dict[str, Setting]:
        workload, home, found = self.workload, self.home, {}
        namespace, own = f"namespace {workload.namespace}", str(workload.ref)
        if home is None:
            found = {key: each for key, each in self.has.overrides.items() if each.source == namespace}
        elif home.mode is not None and workload.ref.short_kind != "job":
            found[keys.MODE] = Setting(value=home.mode, source=namespace)
        if keys.MODE in workload.labels:
            found[keys.MODE] = Setting(value=workload.labels[keys.MODE], source=own)
        places = ((namespace, home and home.annotations), (own, workload.template_annotations))
        for source, annotations in (*places, (own, workload.annotations)):
            # A misspelt key is passed on too, and holds the VPA as it would there.
            for key in [key for key in annotations or () if key_meant_by(key) not in (None, keys.PAUSED)]:
                if len(found) < _MOST_OVERRIDES and (key != keys.STARTUP_BOOST or not self.vpa or self.vpa.standard):
                    found[key] = Setting(value=(annotations or {})[key][:_LONGEST_VALUE], source=source)
        return found

    def _inherit(self, policy: FromPolicy | None, overrides: dict[str, Setting]) -> Inherited:
        inherited, vpa, options = Inherited(policy=policy, overrides=overrides), self.theirs, self.policies.options
        if vpa is None:
            return inherited
        if inherited.choice is Choice.OFF:
            return Inherited(overrides={key: each for key, each in overrides.items() if key != keys.MODE})
        if asks_by_annotation(vpa, options) or not self.acts_with(inherited):
            return inherited
        return inherited.but(defaults=default_pacing(has_stages=bool(parse_stages(options.stages))))

    def _effect(self, inherited: Inherited) -> tuple[object, ...]:
        vpa = self.theirs
        stated = vpa.annotations.keys() - set(vpa.inherited) if vpa else ()
        values = {key: each.value for key, each in inherited.settings.items() if key not in (*stated, keys.MODE)}
        mode = inherited.choice if vpa is None else vpa.states_mode or inherited.update_mode
        return (mode, values, inherited.container_policies)


def settings_of(
    workload: Workload, state: ClusterState, policies: Policies, backup: Backup | None = None
) -> WorkloadSettings:
    """Where a person's VPA is for the workload's controller, they are the controller's."""
    vpa = written_by_a_person(workload.namespace, workload.ref, state)
    if vpa and not vpa.target.fits(workload.ref):
        workload = target_of(vpa, state)
    vpa = vpa or generated_for(workload.namespace, workload.ref, state)
    return WorkloadSettings(workload, state.namespaces.get("", workload.namespace), policies, vpa, backup)


def title_of(workload: Workload) -> str:
    return f"{workload.namespace}/{workload.ref.short_kind}/{workload.name}"


def target_of(vpa: Vpa, state: ClusterState) -> Workload:
    """One of a kind that is not watched has no labels, but its namespace and its kind still count."""
    return state.workload(vpa.namespace, vpa.target) or known_by_name(vpa.namespace, vpa.target)


def generated_for(namespace: str, ref: Ref, state: ClusterState) -> Vpa | None:
    vpa = state.vpas[Flavor.STANDARD].get(namespace, generated_name(ref))
    return vpa if vpa and vpa.generated else None


def written_by_a_person(namespace: str, ref: Ref, state: ClusterState) -> Vpa | None:
    """One for the workload's controller counts too."""
    vpas = (vpa for each in state.chain(namespace, ref) for vpa in state.vpas_targeting(namespace, each))
    return min((vpa for vpa in vpas if not vpa.generated), key=lambda vpa: vpa.precedence, default=None)


def stands_alone(workload: Workload, state: ClusterState) -> bool:
    """A Deployment's ReplicaSets and a CronJob's Jobs do not. An operator's StatefulSet does."""
    owner = workload.owner
    return owner is None or not (state.workload_kind(owner) or workload.ref.short_kind in ("replicaset", "job"))
