"""`podfit.dev/known-peaks`: what the recommender tells the planner, as `{"app":{"cpu":"184m","memory":"3Gi"}}`."""

import json

from pydantic import TypeAdapter, ValidationError

from podfit.api import annotations as keys
from podfit.api.base import ResourceList, describe_invalid
from podfit.api.size import RESOURCES, Peak, amount, format_amount

_BY_CONTAINER = TypeAdapter(dict[str, ResourceList])


def read_known_peaks(text: str) -> dict[str, Peak]:
    """Raises ValueError for one that is garbled."""
    try:
        listed = _BY_CONTAINER.validate_json(text) if text else {}
    except ValidationError as error:
        raise ValueError(f"annotation {keys.KNOWN_PEAKS}: {describe_invalid(error)}; remove it") from error
    return {
        name: Peak(*(max(amount(each, amounts.get(each)) or 0, 0) for each in RESOURCES))
        for name, amounts in listed.items()
    }


def encode_known_peaks(peaks: dict[str, Peak]) -> str:
    return json.dumps({name: peak_json(peak) for name, peak in peaks.items()}, separators=(",", ":"), sort_keys=True)


def peak_json(peak: Peak) -> dict[str, str]:
    return {each: format_amount(each, peak.of(each)) for each in RESOURCES if peak.of(each)}
