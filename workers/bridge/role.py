"""The bridge: its controllers, their gauges, and the signals to Temporal."""

from temporalio.client import Client

from podfit.api.vpa import Flavor
from workers.bridge.dispatcher import Dispatcher
from workers.bridge.harm_keeper import HarmKeeper
from workers.bridge.onboarding_controller import OnboardingController
from workers.bridge.profiles import bridge_profiles
from workers.bridge.signaller import Signaller
from workers.bridge.vpa_controller import VpaController
from workers.runtime.connection import served_flavors
from workers.runtime.service import Role, Service
from workers.runtime.telemetry.gauges import PodGauges
from workers.runtime.telemetry.savings import SavingsGauges


class BridgeRole(Role):
    def __init__(self, service: Service) -> None:
        super().__init__(service)
        process, runtime, settings, options = service
        informers, flavors = runtime.informers, served_flavors(settings)
        self._dispatcher = dispatcher = Dispatcher(settings.resync_period)
        controllers = [
            VpaController(flavor, informers, options, dispatcher, dry_run=settings.dry_run) for flavor in flavors
        ]
        for controller in controllers:
            dispatcher.add(controller)
        if Flavor.STANDARD in flavors:
            dispatcher.add(OnboardingController(informers, settings.onboarding_options(), dispatcher))
        process.metrics.register(PodGauges([controller.tallies for controller in controllers]))
        process.metrics.register(SavingsGauges([controller.accounts for controller in controllers]))
        if not settings.dry_run:
            # It does not wait for Temporal.
            process.spawn(HarmKeeper(runtime.kube, informers, options).run())
        self._pollers = bridge_profiles(runtime, settings, dispatcher)
        for poller in self._pollers:
            process.resources.callback(poller.close)

    def start(self, client: Client, cluster: str) -> None:
        process, settings = self.service.process, self.service.settings
        signaller = Signaller(client, cluster, settings.linger, search=settings.search_attributes)
        process.spawn(self._dispatcher.run(signaller))
        for poller in self._pollers:
            process.spawn(poller)
