"""`podfit.dev/hpa-original`: what an HPA's targets were before podfit restated them."""

from pydantic import Field, ValidationError

from podfit.api.records.base import Part, Record, Whole
from podfit.api.size import Resource


class Original(Part):
    resource: Resource
    container: str = ""
    utilization: int = Field(gt=0)
    request: int = Field(gt=0)
    """What the utilisation was a share of, in millicores or bytes."""

    @property
    def value(self) -> int:
        return max(round(self.request * self.utilization / 100), 1)


class Conversion(Record):
    vpa: str
    """Such as `vpa/web`. Only it restores the HPA."""
    metrics: list[Original]
    at: Whole = 0
    reverts: Whole = 0
    """How often in a row something has put a utilisation back soon after."""


def read_conversion(text: str) -> Conversion | None:
    """None too for one that is garbled, or of a newer version."""
    try:
        return Conversion.model_validate_json(text) if text else None
    except ValidationError:
        return None
