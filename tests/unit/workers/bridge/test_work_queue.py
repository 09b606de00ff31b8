from activities.key import Key
from workers.bridge.work_queue import QueuePriority, WorkQueue


def key(text):
    return Key("vpa", *text.split("/"))


def drained(queue):
    return [f"{each.namespace}/{each.name}" for each in iter(queue.next, None)]


def test_namespaces_take_turns():
    queue = WorkQueue()
    for each in ("noisy/1", "noisy/2", "noisy/3", "quiet/1"):
        queue.add(key(each), QueuePriority.CHANGED)
    assert drained(queue) == ["noisy/1", "quiet/1", "noisy/2", "noisy/3"]


def test_a_waiting_key_moves_ahead_but_never_back_and_is_served_once():
    queue = WorkQueue()
    queue.add(key("a/resync"), QueuePriority.ROUTINE)
    for each in ("a/1", "a/2", "a/killed"):
        queue.add(key(each), QueuePriority.CHANGED)
    queue.add(key("a/killed"), QueuePriority.URGENT)
    queue.add(key("a/1"), QueuePriority.ROUTINE)
    assert drained(queue) == ["a/killed", "a/1", "a/2", "a/resync"]
