"""The instruments of plugins and recommenders."""

from opentelemetry import metrics

_meter = metrics.get_meter("podfit")
_SECONDS = (0.001, 0.01, 0.1, 0.5, 1, 5, 10, 30, 60, 300)

plugin_poll_duration = _meter.create_histogram(
    "podfit.plugin.poll.duration",
    "s",
    "Polls of indicator plugins, by plugin and outcome",
    explicit_bucket_boundaries_advisory=_SECONDS,
)
recommender_duration = _meter.create_histogram(
    "podfit.recommender.duration",
    "s",
    "Questions to recommenders, by recommender and the reason of the answer",
    explicit_bucket_boundaries_advisory=_SECONDS,
)
