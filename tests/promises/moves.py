"""What the world does to podfit, one step at a time. Each move returns its line of the story, or None if it passed."""

from math import inf

from podfit.api import annotations as keys
from tests.promises.model.demand import Image, Leak
from tests.promises.model.sizes import DAY, HOUR, MI, MINUTE, Field, deciding, show_size, show_time
from tests.promises.model.stored import held_size

_LADDERS = {"cpu": (100, 150, 250, 400, 600, 900), "memory": (128, 192, 256, 320, 400, 512, 768)}
# None leaves podfit no turn before the next move.
_WAITS = (None,) * 4 + (1, 5, 15, 30, MINUTE, 2 * MINUTE, 4 * MINUTE, 6 * MINUTE, 12 * MINUTE) * 2
_WAITS += (HOUR // 2, 2 * HOUR, 13 * HOUR, 25 * HOUR, 8 * DAY)


class Moves:
    def __init__(self, cluster, driver):
        self._cluster, self._scenario, self._driver = cluster, cluster.scenario, driver
        self._earlier_target = {}
        self._weights = {
            self.new_target: 14,
            self.nudge_target: 5,
            self.flip_target: 6,
            self.target_first_size: 3,
            self.withdraw_target: 1,
            self.pod_target: 0 if cluster.scenario.standard else 3,
            self.change_need: 5,
            self.stray_restart: 3,
            self.node_evicts: 1,
            self.delete_pod: 3,
            self.scale: 3,
            self.raise_pod: 3,
            self.raise_template: 2,
            self.pause: 2,
            self.undo: 2,
            self.force: 1,
            self.lose_writes: 4,
            self.lose_events: 2,
            self.stop_podfit: 1,
            self.change_node: 4,
            self.nothing: 5,
        }
        if cluster.scenario.in_production:
            self._weights |= {
                self.release: 7,
                self.leak: 3,
                self.rare_peak: 4 if cluster.scenario.standard else 1,
                self.kill_and_delete: 3,
                self.fail_readings: 5 if cluster.scenario.prometheus else 0,
                self.prune_vpa: 4 if cluster.scenario.generated else 0,
                self.label_off: 2 if cluster.scenario.generated else 0,
                self.pause_workload: 1,
                self.restore: 3,
            }

    def make(self, random):
        """Returns how long to wait before the next."""
        (move,) = random.choices(list(self._weights), self._weights.values())
        wait = random.choice(_WAITS)
        # Or a life would be paused for half its steps.
        if self._cluster.paused and random.random() < 0.3:
            move = self.resume
        if move in (self.pause, self.undo, self.force, self.restore) and not self._cluster.has_acting_vpa:
            move = self.nothing
        if line := move(random):
            self._cluster.tell(f"* {line}")
        return wait

    def calm_down(self):
        cluster, kubelet, server = self._cluster, self._cluster.kubelet, self._driver.server
        cluster.tell("* every fault and pause ends")
        server.losses, server.events_down_until, server.agent_delay = {}, 0, 2
        kubelet.delay, kubelet.page_cache, kubelet.cpu_room = min(kubelet.delay, 2), 0, inf
        cluster.prometheus.down_until, cluster.prometheus.flaky = 0, False
        if cluster.demand.peak:
            cluster.demand.peak.next_at = inf
        kubelet.reconsider()
        self.resume(None)

    def new_target(self, random):
        target = self._cluster.target or self._scenario.first_size()
        for container in self._scenario.containers:
            for resource in random.choice([("cpu",), ("memory",), ("cpu", "memory")]):
                target = target | self._draw(random, container, resource)
        return self._recommend(target)

    def nudge_target(self, random):
        target = self._cluster.target or self._scenario.first_size()
        resource = random.choice(["cpu", "memory"])
        return self._recommend(target | self._scaled(target, resource, random.choice([0.93, 0.97, 1.03, 1.07])))

    def flip_target(self, random):
        return self._recommend(self._earlier_target)

    def target_first_size(self, random):
        return self._recommend(self._scenario.first_size())

    def withdraw_target(self, random):
        return self._recommend({})

    def pod_target(self, random):
        cluster, pod = self._cluster, self._pick(random)
        if not pod:
            return None
        if cluster.pod_targets.pop(pod.name, None) is None:
            cluster.pod_targets[pod.name] = self._draw(random, "app", "cpu") | self._draw(random, "app", "memory")
        cluster.recommend()
        return f"{pod.name}'s own target is {show_size(cluster.pod_targets.get(pod.name, {})) or 'withdrawn'}"

    def change_need(self, random):
        cluster, resource = self._cluster, random.choice(["cpu", "memory", "memory"])
        field = deciding(random.choice(self._scenario.containers), resource)
        share = random.choice([0.2, 0.5, 0.7, 0.9] + ([1.2, 1.7] if resource == "memory" else []))
        need = int(self._scenario.first_size()[field] * share)
        for image in cluster.demand.images:
            image.needs[field] = need
        cluster.kubelet.reconsider()
        return f"{field} must now be {field.show(need)}"

    def release(self, random):
        """Its author has tried it at the template's size."""
        cluster, controller, images = self._cluster, self._cluster.controller, self._cluster.demand.images
        resource = random.choice(["cpu", "memory", "memory"])
        size = self._scaled(controller.template, resource, 1.5) if random.random() < 0.35 else {}
        field, image = deciding("app", resource), Image(dict(images[-1].needs))
        need = int((controller.template | size)[field] * random.choice([0.7, 0.9]))
        if resource == "cpu" and random.random() < 0.6:
            image.to_start = need
        else:
            image.needs[field] = need
        if size:
            cluster.ledger.raised(None, size)
        images.append(image)
        controller.revise(size, len(images) - 1)
        controller.rolls = True
        sizes = f", and the template has {show_size(size)}" if size else ""
        return f"a new image needs {field.show(need)}{' to start' if image.to_start else ''}{sizes}"

    def leak(self, random):
        demand, pod = self._cluster.demand, self._pick(random) if random.random() < 0.6 else None
        demand.leak = None if demand.leak else Leak(pod, random.choice([2 * MINUTE, 20 * MINUTE, 3 * HOUR]))
        self._cluster.kubelet.reconsider()
        if not demand.leak:
            return "the leak ends"
        return f"{pod.name if pod else 'every replica'} leaks, and lasts {show_time(demand.leak.lasts)}"

    def rare_peak(self, random):
        cluster, period = self._cluster, random.choice([7 * DAY, 30 * DAY])
        template, share = cluster.controller.template, random.choice([0.6, 0.8, 0.95])
        cpu, memory = (int(template[deciding("app", resource)] * share) for resource in ("cpu", "memory"))
        ago = period - random.choice([10 * MINUTE, 3 * HOUR, 3 * DAY])
        cluster.tell(f"* every {period // DAY} days app uses {cpu}m and {memory // MI}Mi, last {show_time(ago)} ago")
        cluster.demand.begin_peaks(cpu, memory // MI * MI, period, cluster.now - ago)

    def kill_and_delete(self, random):
        cluster, pod = self._cluster, self._pick(random)
        if pod and pod.containers["app"].started is not None:
            cluster.tell(f"* {pod.name} has a spike, and is deleted at once")
            cluster.kubelet.crash(pod, pod.containers["app"], "OOMKilled")
            cluster.controller.delete(pod, grace_period=0)

    def fail_readings(self, random):
        prometheus = self._cluster.prometheus
        if random.random() < 0.5:
            prometheus.flaky = not prometheus.flaky
            return "every other query fails" if prometheus.flaky else "queries work again"
        seconds = random.choice([4 * MINUTE, 20 * MINUTE, 3 * HOUR])
        prometheus.down_until = self._cluster.now + seconds
        return f"Prometheus is down for {show_time(seconds)}"

    def prune_vpa(self, random):
        self._cluster.delete_vpa()
        self._cluster.ledger.forget_the_deleted()
        return "the generated VPA is deleted"

    def label_off(self, random):
        self._cluster.controller.mark("labels", {keys.MODE: None})
        return "the label is taken off"

    def restore(self, random):
        self._driver.commands.restore()
        return "podfit restore web"

    def stray_restart(self, random):
        pod = self._pick(random)
        if pod and pod.containers["app"].started is not None:
            self._cluster.tell(f"* {pod.name} exits for its own reasons")
            self._cluster.kubelet.crash(pod, pod.containers["app"], "Error")

    def node_evicts(self, random):
        if pod := self._pick(random):
            self._cluster.tell(f"* the node evicts {pod.name}")
            self._cluster.kubelet.evict(pod)

    def delete_pod(self, random):
        if pod := self._pick(random):
            self._cluster.controller.delete(pod)
        return pod and f"a person deletes {pod.name}"

    def scale(self, random):
        controller = self._cluster.controller
        controller.replicas = max(self._scenario.replicas + random.choice([-1, 0, 1, 2]), 2)
        return f"the workload is scaled to {controller.replicas}"

    def raise_pod(self, random):
        cluster, pod = self._cluster, self._pick(random)
        if not pod or pod.request:
            return None
        resource = random.choice(["cpu", "memory"])
        larger = {field: max(value, pod.running[field]) for field, value in pod.spec.items()}
        size = self._scaled(larger, resource, random.choice([1.3, 2.1]))
        cluster.ledger.raised(pod, size)
        cluster.resize(pod, size, "kubectl-patch")
        return f"a person raises {pod.name} to {show_size(size)}"

    def raise_template(self, random):
        controller = self._cluster.controller
        size = self._scaled(controller.template, random.choice(["cpu", "memory"]), 1.35)
        self._cluster.ledger.raised(None, size)
        controller.revise(size, controller.images[-1])
        controller.rolls = random.random() < 0.7
        return f"a person raises the template to {show_size(size)}{'' if controller.rolls else ', with no rollout'}"

    def pause(self, random):
        if random.random() < 0.5:
            self._cluster.pause_all(True)
            return "podfit pause --all"
        self._cluster.annotate_vpa({keys.PAUSED: "true"})
        return "podfit pause web"

    def pause_workload(self, random):
        self._cluster.controller.mark("annotations", {keys.PAUSED: "true"})
        return f"the workload gets {keys.PAUSED}"

    def resume(self, random):
        cluster = self._cluster
        self._driver.commands.interrupt()
        cluster.pause_all(False)
        cluster.controller.mark("annotations", {keys.PAUSED: None})
        cluster.back_up({keys.PAUSED: None})
        if cluster.vpa:
            cluster.annotate_vpa({keys.PAUSED: None})
        # The calm at a life's end leaves the label as it is.
        if random and self._scenario.generated and not cluster.is_labelled:
            cluster.controller.mark("labels", {keys.MODE: "apply"})
            return "podfit resume, and the label is put back"
        return "podfit resume"

    def undo(self, random):
        cluster = self._cluster
        if cluster.now < cluster.ledger.undone_until and self._driver.commands.lift_undo():
            cluster.ledger.undone_until = 0
            return "podfit undo web --lift"
        if not self._driver.commands.undo():
            return None
        cluster.ledger.undone_until = cluster.now + cluster.options.manual_hold
        return f"podfit undo web, to {show_size(held_size(cluster.state))}"

    def force(self, random):
        self._driver.commands.force()
        self._cluster.ledger.forced_at, self._cluster.ledger.undone_until = self._cluster.now, 0
        return "podfit sync web --force"

    def lose_writes(self, random):
        server, what = self._driver.server, random.choice(["state", "record", "resize", "eviction"])
        server.losses[what], server.answers_lost = random.choice([1, 2, 5]), random.random() < 0.3
        return f"the next {server.losses[what]} {what} writes will fail"

    def lose_events(self, random):
        seconds = random.choice([2 * MINUTE, 20 * MINUTE, HOUR])
        self._driver.server.events_down_until = self._cluster.now + seconds
        return f"events and conditions fail for {show_time(seconds)}"

    def stop_podfit(self, random):
        seconds = random.choice([MINUTE, 4 * MINUTE, 20 * MINUTE])
        self._driver.stop(self._cluster.now + seconds)
        return f"podfit's bridge and worker are down for {show_time(seconds)}"

    def change_node(self, random):
        kubelet, delay = self._cluster.kubelet, random.choice([2, 2, 40, 15 * MINUTE])
        if self._scenario.by_annotation:
            self._driver.server.agent_delay = delay
            return f"requests are acted on after {delay}s"
        kubelet.delay, kubelet.page_cache = delay, random.choice([0, 0, 350 * MI])
        kubelet.cpu_room = random.choice([inf, inf, inf, 500])
        kubelet.reconsider()
        return f"resizes take {delay}s; page cache {kubelet.page_cache // MI}Mi; room for {kubelet.cpu_room}m of CPU"

    def nothing(self, random):
        return None

    def _recommend(self, target):
        cluster = self._cluster
        if target == cluster.target:
            return None
        self._earlier_target, cluster.target = cluster.target, target
        cluster.recommend()
        return f"the target is {show_size(target) or 'withdrawn'}"

    def _draw(self, random, container, resource):
        request = random.choice(_LADDERS[resource]) // (1 if container == "app" else 3)
        request = request if resource == "cpu" else request * MI // self._scenario.memory_ratio
        return self._scenario.amounts(container, resource, request)

    def _scaled(self, size, resource, factor):
        unit = 1 if resource == "cpu" else MI
        limit = size.get(Field("app", resource, "limits"), 0) / (self._scenario.memory_ratio if unit == MI else inf)
        request = max(size[Field("app", resource, "requests")], limit)
        return self._scenario.amounts("app", resource, round(request * factor / unit) * unit)

    def _pick(self, random):
        pods = self._cluster.live_pods
        return pods[int(random.random() * len(pods))] if pods else None
