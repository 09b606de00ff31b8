"""Promise 11: no limit is lowered under a known peak, and under the label none is lowered that need not be."""

from tests.promises.checks.base import Check


class Limits(Check):
    name = "promise 11 (limits)"

    def on_change(self, change):
        pod, scenario = change.pod, self.scenario
        for field, value in change.moved.items():
            # Taking back a resize that the kubelet never applied lowers nothing.
            had = change.before[field] if change.how == "creates" else min(change.before[field], pod.running[field])
            if field.side != "limits" or value >= had or not scenario.standard:
                continue
            if value < (peak := self.cluster.demand.known.get(field, 0)):
                self.fail(f"{change}, under the known peak of {field.show(peak)}")
            template = self.way_home(pod, field)
            if scenario.generated and not scenario.limit_follows(field.resource) and value < template:
                self.fail(f"{change}, though {field} need not fall under the template's {field.show(template)}")
