"""The workflow that keeps a VPA for the workload's label, and its backup."""

from math import inf

from podfit.api import annotations as keys
from podfit.api.backup import Backup
from podfit.api.meta import Ref
from podfit.rules.onboarding.generated import OnboardingOptions
from podfit.rules.onboarding.plan import plan_backup, plan_onboarding
from tests.promises.model.objects import NAMESPACE
from tests.promises.rescue import Rescue


class LabelKeeper:
    def __init__(self, cluster, server):
        self._cluster, self._server, self._rescue = cluster, server, None
        self._ref = Ref(cluster.controller.kind.api_version, cluster.controller.kind.name, "web")

    @property
    def next_at(self):
        return self._rescue.next_at if self._rescue else inf

    def sync(self):
        cluster = self._cluster
        backup = Backup(self._ref, cluster.backup, "uid-web") if cluster.backup else None
        place, options = (NAMESPACE, self._ref, cluster.cache), OnboardingOptions()
        write = plan_onboarding(*place, options, sees_namespaces=True, backup=backup)
        cluster.back_up(plan_backup(*place, backup) or {})
        verb = write and write.verb
        self._rescue = (self._rescue or Rescue(cluster, self._server, write.message)) if verb == "restore" else None
        if verb == "create":
            cluster.tell("podfit makes the VPA")
            cluster.create_vpa({"apiVersion": cluster.vpa_kind.api_version, "kind": cluster.vpa_kind.name} | write.body)
        elif verb == "patch":
            cluster.vpa["spec"] |= write.body["spec"]
            cluster.annotate_vpa(write.body["metadata"]["annotations"])
        elif verb == "delete":
            cluster.tell("podfit deletes the VPA")
            cluster.back_up({keys.GENERATED: "off", keys.RESTORING: None})
            cluster.delete_vpa()
        elif self._rescue and cluster.now >= self._rescue.next_at and self._rescue.take_round():
            self._rescue = None
            cluster.annotate_vpa({keys.RESTORING: None})
        if verb and cluster.vpa:
            cluster.back_up(plan_backup(*place, Backup(self._ref, cluster.backup, "uid-web")) or {})
