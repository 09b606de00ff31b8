import asyncio

from workers.worker.slots import ActivitySlots


def free(slots):
    return len(list(iter(lambda: slots.try_reserve_slot(None), None)))


async def test_a_lent_slot_admits_one_more_up_to_the_limit():
    slots = ActivitySlots(working=2, in_all=3)
    assert free(slots) == 2
    waiting = asyncio.create_task(slots.reserve_slot(None))
    await asyncio.sleep(0)
    assert not waiting.done()
    slots.lend(True)
    await waiting
    slots.lend(True)
    assert free(slots) == 0


async def test_a_slot_that_is_taken_back_is_made_up_for_by_the_next_to_end():
    slots = ActivitySlots(working=1, in_all=3)
    slots.lend(True)
    assert free(slots) == 2
    slots.lend(False)
    slots.release_slot(None)
    assert free(slots) == 0
    waiting = asyncio.create_task(slots.reserve_slot(None))
    await asyncio.to_thread(slots.release_slot, None)
    assert await waiting
