"""The built-in indicator plugin: each container's CPU and memory usage, from cAdvisor's series."""

from podfit.plugins.prometheus.options import PrometheusOptions
from podfit.plugins.prometheus.plugin import PrometheusPlugin

__all__ = ["PrometheusOptions", "PrometheusPlugin"]
