"""A runtime keeps the heap that it is told to take."""

import pytest

from podfit.api.heap import Heap, read_heap
from podfit.api.pod import summarize_pod
from tests.unit.standard_cases import World, resources_of, with_memory
from workflows.converter import encode

MIB, GIB = 2**20, 2**30
OF_LIMIT = {"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}
OF_MAP = {"configMapKeyRef": {"name": "settings", "key": "heap"}}


def env(**variables):
    return {"env": [{"name": k, "valueFrom" if isinstance(v, dict) else "value": v} for k, v in variables.items()]}


@pytest.mark.parametrize(
    ("container", "heap"),
    [
        ({}, None),
        ({"command": ["java", "-Xms1g", "-Xmx2g", "-jar", "app.jar"]}, Heap("JVM", 2 * GIB)),
        ({"args": ["-c", "exec java -Xmx512M -jar app.jar"]}, Heap("JVM", 512 * MIB)),
        ({"args": ["-XX:MaxHeapSize=1048576k"]}, Heap("JVM", GIB)),
        ({"args": ["-Xmx1073741824"]}, Heap("JVM", GIB)),
        (env(JAVA_TOOL_OPTIONS="-Xmx1G"), Heap("JVM", GIB)),
        (env(KAFKA_HEAP_OPTS="-Xmx6g -Xms6g"), Heap("JVM", 6 * GIB)),
        (env(JAVA_OPTS="-Xmx3g") | {"args": ["-Xmx1g"]}, Heap("JVM", 3 * GIB)),
        (env(HEAP="768") | {"args": ["-Xmx$(HEAP)m"]}, Heap("JVM", 768 * MIB)),
        (env(HEAP="2g") | {"args": ["java -Xmx${HEAP} -jar x"]}, Heap("JVM", 2 * GIB)),
        (env(HEAP=OF_MAP) | {"args": ["-Xmx$(HEAP)"]}, Heap("JVM")),
        ({"args": ["java -Xmx$HEAP"]}, Heap("JVM")),
        (env(HEAP=OF_LIMIT) | {"args": ["-Xmx$(HEAP)m"]}, Heap("JVM", from_limit=True)),
        (env(JDK_JAVA_OPTIONS="-XX:MaxRAMPercentage=75.0"), Heap("JVM", from_limit=True)),
        (env(JAVA_OPTS="-XX:MaxRAMPercentage=75 -Xmx1g"), Heap("JVM", GIB)),
        ({"command": ["/usr/bin/java", "-jar", "app.jar"]}, Heap("JVM", from_limit=True)),
        ({"args": ["--language", "javascript"]} | env(NOTE="-Xmx9g"), None),
        (env(GOMEMLIMIT="900MiB"), Heap("Go", 900 * MIB)),
        (env(GOMEMLIMIT="1000000B"), Heap("Go", 1000000)),
        (env(GOMEMLIMIT="off"), None),
        (env(GOMEMLIMIT=OF_LIMIT), Heap("Go", from_limit=True)),
        (env(GOMEMLIMIT=OF_MAP), Heap("Go")),
        ({"args": ["GOMEMLIMIT=2GiB exec ./server"]}, Heap("Go", 2 * GIB)),
        (env(NODE_OPTIONS="--max-old-space-size=1536"), Heap("Node.js", 1536 * MIB)),
        ({"command": ["node", "--max_old_space_size", "512", "app.js"]}, Heap("Node.js", 512 * MIB)),
    ],
)
def test_the_heap_that_a_container_states(container, heap):
    assert read_heap(container) == heap


def test_only_the_number_leaves_the_pod():
    world = World(args=["-Xmx1g", "-Dpassword=hunter2"], **env(JAVA_OPTS="-Dtoken=hunter2"), **with_memory("2Gi"))
    world.vpa("InPlace", {"memory": "300Mi"})
    pod = encode(summarize_pod(world.pods["web-0"]))
    assert str(GIB).encode() in pod and b"hunter2" not in pod + encode(world.plan()) and b"Xmx" not in pod


@pytest.mark.parametrize("mode", ["InPlace", "Recreate"])
@pytest.mark.parametrize(
    ("container", "memory"),
    [
        ({"args": ["-Xmx1g"]}, "1280Mi"),
        ({"args": ["-Xmx256m"]}, "384Mi"),
        ({"args": ["-Xmx64m"]}, "300Mi"),
        ({"args": ["-Xmx4g"]}, "2Gi"),
        (env(GOMEMLIMIT="1000MiB"), "1100Mi"),
        (env(GOMEMLIMIT=OF_MAP), "2Gi"),
        (env(NODE_OPTIONS="--max-old-space-size=1024"), "1280Mi"),
    ],
)
def test_memory_is_not_cut_below_the_heap_and_cpu_goes_on(mode, container, memory):
    world = World(**container, **with_memory("2Gi")).vpa(mode, {"cpu": "50m", "memory": "300Mi"})
    world.settle()
    assert (world.values(), world.values(side="limits"), world.values("cpu")) == (
        [memory] * 2,
        [memory] * 2,
        ["50m"] * 2,
    )
    assert resources_of(world.admit())["limits"]["memory"] == memory
    assert world.reasons() == ["OnTarget" if memory == "300Mi" else "HeldForHeap"] * 2


def test_a_burstable_container_stays_so():
    sizes = {"requests": {"cpu": "1", "memory": "2Gi"}, "limits": {"cpu": "1", "memory": "4Gi"}}
    world = World(args=["-Xmx1g"], **sizes).vpa("InPlace", {"memory": "300Mi"})
    world.settle()
    assert (world.values(), world.values(side="limits")) == (["1280Mi"] * 2, ["2560Mi"] * 2)


def by_percentage(mode, memory, **container):
    return World(args=["-XX:MaxRAMPercentage=75"], **container, **with_memory("2Gi")).vpa(mode, {"memory": memory})


@pytest.mark.parametrize("mode", ["InPlace", "InPlaceOrRecreate"])
def test_a_heap_that_was_sized_from_the_limit_is_not_cut_under_a_running_container(mode):
    world = by_percentage(mode, "1Gi")
    assert "HeldForHeap" in world.settle() and world.values() == ["2Gi"] * 2
    assert "RestartContainer" in world.plan().verdicts[0].detail
    assert resources_of(world.admit())["limits"]["memory"] == "1Gi"


@pytest.mark.parametrize(("mode", "container"), [("InPlace", {"restart_on": ["memory"]}), ("Recreate", {})])
def test_it_is_cut_where_the_container_starts_anew(mode, container):
    world = by_percentage(mode, "1Gi", **container)
    assert not {"HeldForHeap", "HeapNotResized"} & set(world.settle()) and world.values() == ["1Gi"] * 2


def test_growth_goes_on_without_a_restart_and_says_that_the_heap_stays():
    world = by_percentage("InPlaceOrRecreate", "3Gi")
    assert not any(step.disruptive for step in world.plan().steps)
    assert world.settle().count("HeapNotResized") == 1 and world.values() == ["3Gi"] * 2
