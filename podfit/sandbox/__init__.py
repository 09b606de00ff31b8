"""A real Kubernetes control plane and Temporal on loopback, with a simulated node."""

from podfit.sandbox.sandbox import Sandbox
from podfit.sandbox.temporal import TemporalServer

__all__ = ["Sandbox", "TemporalServer"]
