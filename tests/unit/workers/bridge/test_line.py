from activities.key import Key
from workers.bridge.line import Lane, Line


def key(text):
    return Key("vpa", *text.split("/"))


def drained(line):
    return [f"{each.namespace}/{each.name}" for each in iter(line.next, None)]


def test_namespaces_take_turns():
    line = Line()
    for each in ("noisy/1", "noisy/2", "noisy/3", "quiet/1"):
        line.add(key(each), Lane.CHANGED)
    assert drained(line) == ["noisy/1", "quiet/1", "noisy/2", "noisy/3"]


def test_a_waiting_key_moves_ahead_but_never_back_and_is_served_once():
    line = Line()
    line.add(key("a/resync"), Lane.ROUTINE)
    for each in ("a/1", "a/2", "a/killed"):
        line.add(key(each), Lane.CHANGED)
    line.add(key("a/killed"), Lane.PRESSING)
    line.add(key("a/1"), Lane.ROUTINE)
    assert drained(line) == ["a/killed", "a/1", "a/2", "a/resync"]
