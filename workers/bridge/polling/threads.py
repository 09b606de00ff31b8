"""Runs other people's code so that it can block, hang or exit without harming the event loop."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Hashable, Iterable
from contextlib import suppress
from typing import Generic, NamedTuple, TypeVar

import orjson

from podfit.api.base import ApiModel
from podfit.api.times import format_duration
from podfit.errors import PodfitError
from podfit.plugins.registry import describe_failure

T = TypeVar("T")

_MOST_STUCK = 16

_Model = TypeVar("_Model", bound=ApiModel)

# Half of the size at which Temporal starts to warn.
_MAX_BYTES = 256 * 1024


class PluginFailure(PodfitError):
    pass


class _End(NamedTuple):
    error: BaseException | None


class Threads(Generic[T]):
    """Python cannot end a thread, so one that hangs is abandoned, and only so many may be."""

    def __init__(self, name: str, *, timeout: float, stuck_per_key: int) -> None:
        self._name = name
        self._timeout = timeout
        self._stuck_per_key = stuck_per_key
        self._stuck: dict[threading.Thread, Hashable] = {}

    async def stream(self, produce: Callable[[], Iterable[T]], key: Hashable = None) -> AsyncIterator[T]:
        """Yields what `produce` does. Raises PluginFailure if it throws, or is silent for the timeout."""
        silent = PluginFailure(f"it gave no answer within {format_duration(self._timeout)}")
        self._stuck = {thread: its_key for thread, its_key in self._stuck.items() if thread.is_alive()}
        if len(self._stuck) >= _MOST_STUCK or [*self._stuck.values()].count(key) >= self._stuck_per_key:
            raise silent

        loop, abandoned = asyncio.get_running_loop(), threading.Event()
        queue: asyncio.Queue[T | _End] = asyncio.Queue()
        # A daemon, unlike an executor's thread, does not keep the process from stopping.
        thread = threading.Thread(target=_run, args=(produce, loop, queue, abandoned), name=self._name, daemon=True)
        thread.start()
        try:
            while not isinstance(item := await self._next(queue), _End):
                yield item
        except TimeoutError:
            self._stuck[thread] = key
            raise silent from None
        finally:
            abandoned.set()
        if item.error:
            raise PluginFailure(describe_failure(item.error)) from item.error

    async def _next(self, queue: asyncio.Queue[T | _End]) -> T | _End:
        # Not `wait_for`, which in Python 3.11 swallows a cancellation that comes together with the item.
        async with asyncio.timeout(self._timeout):
            return await queue.get()


def _run(
    produce: Callable[[], Iterable[T]],
    loop: asyncio.AbstractEventLoop,
    queue: asyncio.Queue[T | _End],
    abandoned: threading.Event,
) -> None:
    end = _End(None)
    try:
        for item in produce():
            if abandoned.is_set():
                return
            loop.call_soon_threadsafe(queue.put_nowait, item)
    except BaseException as error:  # Even sys.exit() is only this call's failure.
        end = _End(error)
    with suppress(RuntimeError):  # The loop has closed.
        loop.call_soon_threadsafe(queue.put_nowait, end)


def sendable(answer: object, model: type[_Model]) -> _Model:
    """A copy that the plugin can no longer change. Call it in the plugin's thread, so that a bad answer fails there."""
    if not isinstance(answer, model):
        raise PodfitError(f"it gave {type(answer).__name__} where podfit.plugins.{model.__name__} is needed")
    encoded = orjson.dumps(answer.to_json())
    if len(encoded) > _MAX_BYTES:
        raise PodfitError(f"its {model.__name__} takes over {_MAX_BYTES // 1024} KiB as JSON")
    return model.model_validate(orjson.loads(encoded))
