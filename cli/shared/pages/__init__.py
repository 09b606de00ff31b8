"""HTML pages. Each is one file, whose policy lets it run only its own script and load nothing."""

import base64
import hashlib
import time

from jinja2 import Environment, PackageLoader, StrictUndefined

from cli.shared.options import PriceSettings
from cli.shared.output import bytes_text, cores_text, counted
from podfit.api.times import format_time


def render(template: str, settings: PriceSettings, *, script: str = "", **values: object) -> str:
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
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return environment.get_template(template).render(
        at=time.time(), script=script, digest=digest, assumptions=settings.assumptions(), **values
    )
