"""When a check is asked."""

from podfit.rules.model.reasons import Reason
from tests.promises.model.scenario import MAX_GROWTH
from tests.promises.model.sizes import HOUR

SATISFIED = (Reason.ON_TARGET, Reason.WITHIN_TOLERANCE)


class Broken(Exception):
    """The check's name, and what it saw."""


class Check:
    name = ""

    def __init__(self, cluster, driver):
        self.cluster, self.driver = cluster, driver
        self.scenario, self.options, self.ledger = cluster.scenario, cluster.options, cluster.ledger

    def on_plan(self, plan):
        """podfit has decided, and has yet to act."""

    def on_state(self, before):
        """podfit has written its state annotation."""

    def on_change(self, change):
        """podfit is resizing or evicting a pod, or its webhook has passed a new one."""

    def at_rest(self, plan):
        """podfit has looked, and will change nothing for now."""

    def on_restored(self, named):
        """A restore says that it is done, but for the pods that it names as needing a restart."""

    def after_calm(self, writes):
        """Two days have gone by without a move. `writes` counts those of the hours after that."""

    def fail(self, problem):
        raise Broken(self.name, problem)

    @property
    def watch(self):
        """How long a cut is on trial."""
        return self.options.soak if self.scenario.stages else self.options.oom_watch

    def most_memory(self, limit):
        """Where raises stop."""
        if self.scenario.max_memory:
            return self.scenario.ceiling(limit)
        return MAX_GROWTH * self.cluster.controller.template[limit]

    def way_home(self, pod, field):
        """The template's amount. A pod of a former template may go by either."""
        controller = self.cluster.controller
        return min(controller.template[field], controller.templates[pod.revision][field])

    def may_start_slowly(self, pod, field):
        """A container that has failed under a cut CPU limit is not cut while it starts, which may take a resize."""
        limit, ledger = field._replace(side="limits"), self.ledger
        if field.resource != "cpu" or not self.scenario.cpu_ratio:
            return False
        failed = (
            each for each in ledger.failures if each.reason in ("Error", "Unready") and each.at >= ledger.forced_at
        )
        starting = not pod.ready or self.scenario.mode in ("Recreate", "Initial")
        return starting and any(each.size[limit] < max(ledger.values_run(limit)) for each in failed)

    def has_warned(self, reason, kill, plan):
        """Whether an event has this reason, or is still to be published."""
        # Only the model's long back-offs end a loop's warning before an outage of events has.
        missed = kill.at + HOUR <= min(self.cluster.now, self.driver.server.events_down_until)
        return missed or reason in [each for _, each in self.ledger.events] + [each.reason for each in plan.notices]

    def out_of_reach(self, pod, container):
        """Whether the VPA's mode gives podfit no way to change this running container."""
        injected = container == "sidecar" and self.scenario.sidecar == "injected"
        return self.scenario.mode == "Initial" or (self.scenario.mode == "Recreate" and injected)

    def disrupts(self, resource):
        scenario = self.scenario
        return (
            scenario.mode == "Recreate"
            or resource in scenario.restarts_for
            or bool(scenario.by_annotation and scenario.restarts_for)
        )

    def is_spared(self, pod, resource):
        """Whether `minReplicas` forbids the disruption, or a person's raise would go with the pod."""
        siblings = [each for each in self.cluster.live_pods if each.revision == pod.revision or self.scenario.stateful]
        raised = self.scenario.mode == "Recreate" and any(each.pod for each in self.ledger.standing_raises(pod))
        return self.scenario.standard and self.disrupts(resource) and (len(siblings) < 2 or raised)

    def awaits_its_turn(self, pod, resource):
        """Whether changing this resource disrupts the pod, while another one is down or has a resize pending."""
        return self.disrupts(resource) and self.others_are_down(pod)

    def others_are_down(self, pod):
        cluster = self.cluster
        others = [each for each in cluster.live_pods if each is not pod]
        missing = len(others) + 1 < cluster.controller.replicas
        return missing or any(not each.ready or each.asked != each.running for each in others)
