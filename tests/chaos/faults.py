"""Carries out one fault."""

import asyncio
import random
import time
from contextlib import suppress

from tests.chaos.diary import Span

_LONGEST_AMBUSH_SECONDS = 2
_SHARE_SPOILT = 0.35
_BREAK_WATCHES = ("kill-bridge", "kill-api-server", "compact-etcd", "stalled-watches", "429", "5xx")


async def inflict(rig, ns, fault, hits, diary):
    """Returns when what it killed is back. `hits` counts by fault the processes, requests and watches hit."""
    dice, sandbox, proxy = random.Random(fault.dice), rig.sandbox, rig.proxy
    diary.watches_broke |= fault.kind in _BREAK_WATCHES
    match fault.kind:
        case "kill-worker":
            victims = dice.sample(rig.workers, dice.choice([1, 1, 2]))
            await asyncio.gather(*(_kill(rig, fault, hits, each, each.start) for each in victims))
        case "kill-bridge":
            await _kill(rig, fault, hits, rig.bridge, rig.bridge.start)
        case "kill-webhook":
            diary.webhook_outages.append(await _kill(rig, fault, hits, rig.webhook, rig.webhook.start))
        case "kill-temporal":
            await _kill(rig, fault, hits, sandbox.temporal, sandbox.temporal.start)
        case "wipe-temporal":
            await _kill(rig, fault, hits, sandbox.temporal, sandbox.temporal.wipe)
        case "kill-api-server":
            diary.outages.append(await _kill(rig, fault, hits, sandbox.api_server, sandbox.restart_control_plane))
        case "compact-etcd":
            await sandbox.etcd.compact()
            proxy.cut_watches()
            hits[fault.kind] += 1
        case "slow-node":
            ns.inject(hold_resizes=True, pending=True)
            await asyncio.sleep(fault.seconds)
            ns.inject(hold_resizes=False, pending=False)
            hits[fault.kind] += 1
        case "409":
            proxy.fail(409, when=_spell(fault, hits, _is_write))
        case "429":
            proxy.fail(429, retry_after=1, when=_spell(fault, hits))
        case "5xx":
            proxy.fail(dice.choice([500, 502, 503, 504]), when=_spell(fault, hits))
        case "lost-replies":
            proxy.lose_reply(when=_spell(fault, hits, _is_write))
        case "stalled-watches":
            path = dice.choice(["", "/pods$", "autoscalers$", "/(replicasets|leases)$"])
            hits[fault.kind] += proxy.stall_watches(path)
            proxy.stall_new_watches(path=path, when=_spell(fault, hits))
        case _:
            raise ValueError(f"there is no fault {fault.kind}")


async def _kill(rig, fault, hits, victim, revive):
    """Strikes while a write to a pod is on its way, if one comes soon. Returns when the victim was down."""
    async with rig.turns[victim]:
        ambush = rig.proxy.delay(0, path="/pods/", when=_is_write)
        with suppress(TimeoutError):
            await ambush.reached(1 + fault.dice % 3, _LONGEST_AMBUSH_SECONDS)
        ambush.release()
        killed_at = time.time()
        await victim.kill()
        hits[fault.kind] += 1
        await asyncio.sleep(fault.seconds)
        await revive()
        return Span(killed_at, time.time())


def _spell(fault, hits, fits=lambda _: True):
    """Picks the next request that fits, however late it comes, and from then on a share of them for a while."""
    dice, ends_at = random.Random(fault.dice), None

    def picks(request):
        nonlocal ends_at
        picked = fits(request) and (not ends_at or (time.time() < ends_at and dice.random() < _SHARE_SPOILT))
        if picked:
            ends_at = ends_at or time.time() + fault.seconds
            hits[fault.kind] += 1
        return picked

    return picks


def _is_write(request):
    return request.method != "GET"
