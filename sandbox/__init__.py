"""A real Kubernetes control plane and Temporal on loopback, with a simulated node."""

from sandbox.sandbox import Sandbox

__all__ = ["Sandbox"]
