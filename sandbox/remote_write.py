"""Encodes samples for Prometheus's remote write protocol."""

import struct
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]

# A time in milliseconds takes six bytes as a varint until the year 2109, so each sample has the same length.
_SAMPLE = np.dtype([("head", "S3"), ("value", "<f8"), ("tag", "S1"), ("time", "u1", 6)])


def time_series(labels: dict[str, str], times: Values, values: Values) -> bytes:
    samples = np.empty(len(times), _SAMPLE)
    samples["head"], samples["value"], samples["tag"] = b"\x12\x10\x09", values, b"\x10"
    digits = (times.astype(np.int64) * 1000)[:, np.newaxis] >> np.arange(0, 42, 7) & 127
    samples["time"] = digits | np.array([128] * 5 + [0])
    pairs = (_field(1, name.encode()) + _field(2, value.encode()) for name, value in sorted(labels.items()) if value)
    return _field(1, b"".join(_field(1, pair) for pair in pairs) + samples.tobytes())


def request(series: Iterable[bytes]) -> bytes:
    """As one uncompressed Snappy literal."""
    message = b"".join(series)
    return _varint(len(message)) + b"\xfc" + struct.pack("<I", len(message) - 1) + message


def _field(number: int, content: bytes) -> bytes:
    return bytes([number << 3 | 2]) + _varint(len(content)) + content


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)
