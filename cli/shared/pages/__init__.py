"""HTML pages. Each is one file, whose policy lets it run only its own scripts and load nothing."""

import base64
import hashlib
import time
from collections.abc import Sequence
from importlib.resources import files
from typing import NamedTuple

from jinja2 import Environment, PackageLoader, StrictUndefined

from cli.shared.options import PriceSettings
from cli.shared.output import bytes_text, cores_text, counted
from podfit.api.times import format_time


class Script(NamedTuple):
    name: str
    text: str
    deferred: bool = False
    """Another script starts it, once it is needed."""

    @staticmethod
    def own(name: str) -> "Script":
        return Script(name, files("cli").joinpath(name).read_text(encoding="utf-8"))

    @property
    def digest(self) -> str:
        return f"'sha256-{base64.b64encode(hashlib.sha256(self.text.encode()).digest()).decode()}'"


def render(template: str, settings: PriceSettings, *, scripts: Sequence[Script] = (), **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("cli", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "cores": cores_text,
        "bytes": bytes_text,
        "counted": counted,
        "cost": settings.prices().of,
        "money": settings.money,
        "time": lambda at: format_time(at)[:16].replace("T", " ") + " UTC",
    }
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(template).render(
        at=time.time(), scripts=scripts, assumptions=settings.assumptions(), **values
    )
