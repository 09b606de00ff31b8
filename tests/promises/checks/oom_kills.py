"""Promise 3: an OOM kill is answered with more memory, at once, and never with less. Else podfit says so loudly."""

from tests.promises.checks.base import Check
from tests.promises.model.sizes import deciding

_MOST_RAISES_IN_A_ROW = 8


class OomKills(Check):
    name = "promise 3 (OOM kills)"

    def on_change(self, change):
        for kill in self.ledger.standing_kills():
            field = deciding(kill.container, "memory")
            less = change.after[field] < change.before[field] and change.after[field] < kill.memory
            if kill.pod is change.pod and less and change.after[field] != change.pod.running[field]:
                self.fail(f"{change}, after it was OOM-killed with {field.show(kill.memory)}")

    def at_rest(self, plan):
        cluster = self.cluster
        if cluster.paused:
            return
        for kill in {(each.pod, each.container): each for each in self.ledger.standing_kills()}.values():
            pod, field = kill.pod, deciding(kill.container, "memory")
            if not pod.live or pod.asked[field] > kill.memory:
                continue
            what = f"{pod.name} was OOM-killed with {field.show(kill.memory)}"
            # It takes one eviction to learn that a container is injected after the webhook.
            if self.out_of_reach(pod, kill.container) and self.scenario.evicts and self.others_are_down(pod):
                continue
            # Rounding erodes the proportion, so that the request may reach `maxAllowed` first.
            bounded = any(
                self.most_memory(each) <= kill.size[each] for each in (field, field._replace(side="requests"))
            )
            forbidden = self.out_of_reach(pod, kill.container) or bounded or self._is_given_up(kill)
            if forbidden or (pod.ready and self.is_spared(pod, "memory")):
                self._expect_warning(kill, what, plan)
            elif not self.awaits_its_turn(pod, "memory"):
                verdict = next(each for each in plan.verdicts if each.pod == pod.name)
                self.fail(f"{what}, and gets no more: {verdict.reason} {verdict.detail}")

    def _is_given_up(self, kill):
        """Raises that all came while it was down, as the annotation method's do, may not have reached the pod."""
        kills = {each.memory for each in self.ledger.failures if each.pod is kill.pod and each.reason == "OOMKilled"}
        return self.scenario.by_annotation and len(kills) > _MOST_RAISES_IN_A_ROW

    def _expect_warning(self, kill, what, plan):
        warned = any(self.has_warned(reason, kill, plan) for reason in ("OOMKilled", "Leaking"))
        if not warned and kill.pod.running[deciding(kill.container, "memory")] <= kill.memory:
            self.fail(f"{what}; podfit may not raise it, and has no event that says so")
