"""The instruments that the bridge, the recommender and the activities record. The process decides where they go."""

from opentelemetry import metrics

_meter = metrics.get_meter("podfit")
SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
_PLUGIN_SECONDS = (0.001, 0.01, 0.1, 0.5, 1, 5, 10, 30, 60, 300)

syncs = _meter.create_counter("podfit.syncs", description="Passes of a workflow, by kind")
step_duration = _meter.create_histogram(
    "podfit.step.duration",
    "s",
    "Activity attempts, by step and outcome",
    explicit_bucket_boundaries_advisory=SECONDS,
)
resizes = _meter.create_counter("podfit.resizes", description="Resizes of pods, by outcome and reason")
evictions = _meter.create_counter("podfit.evictions", description="Evictions of pods, by outcome and reason")
notices = _meter.create_counter("podfit.notices", description="Events about VPAs, by reason")
event_to_resize = _meter.create_histogram(
    "podfit.event_to_resize",
    "s",
    "From the bridge seeing a change to a pod's resize being accepted",
    explicit_bucket_boundaries_advisory=SECONDS,
)
signals = _meter.create_counter("podfit.signals", description="Signals sent, avoided and failed, by kind")
watch_restarts = _meter.create_counter("podfit.watch.restarts", description="Watches that broke, by cause")
recommender_rounds = _meter.create_histogram(
    "podfit.recommender.round.duration",
    "s",
    "The recommender's rounds, from reading usage to the last write",
    explicit_bucket_boundaries_advisory=SECONDS,
)
recommender_writes = _meter.create_counter(
    "podfit.recommender.writes", description="The recommender's writes, by what was written and outcome"
)
plugin_poll_duration = _meter.create_histogram(
    "podfit.plugin.poll.duration",
    "s",
    "Polls of indicator plugins, by plugin and outcome",
    explicit_bucket_boundaries_advisory=_PLUGIN_SECONDS,
)
recommender_duration = _meter.create_histogram(
    "podfit.recommender.duration",
    "s",
    "Questions to recommenders, by recommender and the reason of the answer",
    explicit_bucket_boundaries_advisory=_PLUGIN_SECONDS,
)
