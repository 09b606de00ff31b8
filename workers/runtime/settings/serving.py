"""What a long-running process does."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from workers.runtime.settings.base import CommaList, Duration, Flags, parsed_by

CONTROLLERS = ("vpa", "spd", "standard-vpa")


def parse_address(text: str) -> tuple[str | None, int]:
    host, colon, port = text.rpartition(":")
    if not colon or not port.isascii() or not port.isdigit() or int(port) > 65535:
        raise ValueError(f"{text!r} is not an address such as 127.0.0.1:9316, or :9316 for all interfaces")
    return host.strip("[]") or None, int(port)


def _controller(text: str) -> None:
    if text != "*" and text.removeprefix("-") not in CONTROLLERS:
        raise ValueError(f"{text!r} is not one of {', '.join(CONTROLLERS)}, or * for all; -NAME leaves one out")


class ProcessSettings(Flags):
    http_address: Annotated[str, parsed_by(lambda text: text and parse_address(text))] = ""
    """HOST:PORT for /healthz, /readyz and /metrics. By default port 9316 on loopback, or in a pod on all interfaces."""
    dry_run: bool = False
    """Log each write that would be made, and make none."""
    controllers: Annotated[CommaList, parsed_by(_controller)] = ("*",)
    """Which of vpa, spd and standard-vpa to run. * is all, and -NAME leaves one out."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe messages to log."""
    log_format: Literal["auto", "json", "text"] = "auto"
    """With auto, text on a terminal and JSON elsewhere."""

    def runs(self, controller: str) -> bool:
        chosen = [name for name in self.controllers if not name.startswith("-")] or ["*"]
        return f"-{controller}" not in self.controllers and (controller in chosen or "*" in chosen)


class ServingSettings(ProcessSettings):
    eviction_rate_limit: float = 0.5
    """Evictions a second, across the cluster. 0 or less is unlimited."""
    eviction_rate_burst: int = Field(10, ge=1)
    """Evictions that may go at once above that rate."""
    resize_rate_limit: float = 0
    """Resizes a second, across the cluster. 0 or less is unlimited."""
    resize_rate_burst: int = Field(100, ge=1)
    """Resizes that may go at once above that rate."""
    gates_file: Path | None = None
    """The PromQL checks that a VPA can pick with podfit.dev/gates. It is read once, and needs --prometheus-url."""
    keep_sizes: bool = False
    """Leave pods as they are when their workload leaves podfit.dev/mode=apply, in place of restoring them."""
    linger: Duration = 5
    """How long a workflow stays open for further changes after a pass."""
    search_attributes: bool = True
    """Give runs search attributes, and register those in Temporal, as far as it allows."""
    resync_period: Duration = Field(600, gt=0)
    """How often the bridge looks at each object in its cache though nothing changed."""
