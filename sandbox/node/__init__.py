"""One simulated node that plays scheduler and kubelet. No container runs; only pod status is real."""

from sandbox.node.faults import Faults
from sandbox.node.simulated import Machine, SimulatedNode

__all__ = ["Faults", "Machine", "SimulatedNode"]
