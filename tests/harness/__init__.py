"""What end-to-end tests share. The fixtures are in `tests/conftest.py`."""

from tests.harness import objects
from tests.harness.namespace import Namespace
from tests.harness.objects import container, resources
from tests.harness.pods import condition, container_status, is_ready, name_of, running_size, size
from tests.harness.runner import Podfit
from tests.harness.temporal import Histories
from tests.harness.waiting import consistently, eventually

__all__ = [
    "Histories",
    "Namespace",
    "Podfit",
    "condition",
    "consistently",
    "container",
    "container_status",
    "eventually",
    "is_ready",
    "name_of",
    "objects",
    "resources",
    "running_size",
    "size",
]
