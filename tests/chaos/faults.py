"""Carries out one fault, and returns when what it broke is back."""

import asyncio
import random
from contextlib import suppress

_LONGEST_AMBUSH_SECONDS = 2
_SHARE_SPOILT = 0.35


async def inflict(rig, ns, fault):
    """Returns how many processes, requests or watches it hit."""
    dice, sandbox, proxy = random.Random(fault.dice), rig.sandbox, rig.proxy
    some = {"probability": _SHARE_SPOILT, "seed": fault.dice}
    match fault.kind:
        case "kill-worker":
            victims = dice.sample(rig.workers, dice.choice([1, 1, 2]))
            await asyncio.gather(*(_kill(rig, fault, each, lambda each=each: rig.revive(each)) for each in victims))
            return len(victims)
        case "kill-bridge":
            await _kill(rig, fault, rig.bridge, lambda: rig.revive(rig.bridge))
        case "kill-temporal":
            await _kill(rig, fault, sandbox.temporal, sandbox.temporal.start)
        case "wipe-temporal":
            await _kill(rig, fault, sandbox.temporal, sandbox.temporal.wipe)
        case "kill-api-server":
            await _kill(rig, fault, sandbox.api_server, sandbox.api_server.start)
        case "compact-etcd":
            await sandbox.etcd.compact()
            proxy.cut_watches()
        case "slow-node":
            ns.inject(hold_resizes=True, pending=True)
            await asyncio.sleep(fault.seconds)
            ns.inject(hold_resizes=False, pending=False)
        case "409":
            return await _hold(fault, proxy.fail(409, when=_is_write, **some))
        case "429":
            return await _hold(fault, proxy.fail(429, retry_after=1, **some))
        case "5xx":
            return await _hold(fault, proxy.fail(dice.choice([500, 502, 503, 504]), **some))
        case "lost-replies":
            return await _hold(fault, proxy.lose_reply(when=_is_write, **some))
        case "stalled-watches":
            path = dice.choice(["", "/pods$", "autoscalers$", "/(replicasets|leases)$"])
            return proxy.stall_watches(path) + await _hold(fault, proxy.stall_new_watches(path=path))
        case _:
            raise ValueError(f"there is no fault {fault.kind}")
    return 1


async def _kill(rig, fault, victim, revive):
    """Strikes while a write to a pod is on its way, if one comes soon."""
    async with rig.turns[victim]:
        ambush = rig.proxy.delay(0, path="/pods/", when=_is_write)
        with suppress(TimeoutError):
            await ambush.reached(1 + fault.dice % 3, _LONGEST_AMBUSH_SECONDS)
        ambush.release()
        await victim.kill()
        await asyncio.sleep(fault.seconds)
        await revive()


async def _hold(fault, rule):
    """Lasts its time from the first hit, so that it is not over before podfit has met it."""
    with suppress(TimeoutError):
        await rule.reached(timeout=_LONGEST_AMBUSH_SECONDS)
    await asyncio.sleep(fault.seconds)
    rule.release()
    return len(rule.hits)


def _is_write(request):
    return request.method != "GET"
