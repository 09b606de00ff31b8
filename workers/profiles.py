"""Wires service profiles, plugins and recommenders into the bridge and the worker."""

from collections.abc import Callable, Coroutine
from typing import Any

from workers.bridge.dispatcher import Dispatcher
from workers.runtime import Runtime
from workers.settings import Settings

WORKFLOWS: list[type] = []


def watch_profiles(runtime: Runtime, settings: Settings) -> None:
    """Registers the stores and watches that both the bridge and the worker need."""


def bridge_profiles(runtime: Runtime, settings: Settings, dispatcher: Dispatcher) -> list[Coroutine[Any, Any, None]]:
    """Adds the controllers, and returns the pollers to run once the caches are filled."""
    return []


def profile_activities(runtime: Runtime, settings: Settings) -> list[Callable[..., Any]]:
    return []
