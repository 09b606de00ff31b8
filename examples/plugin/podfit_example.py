from podfit import plugins


class LatencyTarget(plugins.IndicatorPlugin):
    """Gives each service a latency target, by its `tier` label."""

    declaration = plugins.Declaration(business_indicator=["RPCLatency"])

    def poll(self, profiles):
        for profile in profiles:
            milliseconds = 50 if profile.labels.get("tier") == "gold" else 500
            bound = plugins.Threshold(indicator_level="UpperBound", value=milliseconds)
            latency = plugins.Indicator(name="RPCLatency", indicators=[bound])
            yield profile, plugins.Indicators(business_indicator=[latency])


class ByLatency(plugins.Recommender):
    """Gives more CPU to services with a tight latency target."""

    def recommend(self, subject):
        targets = {each.name: each for each in subject.profile.spd.spec.business_indicator or ()}
        if "RPCLatency" not in targets:
            raise plugins.CannotRecommend("NoLatencyTarget", "the SPD has no RPCLatency indicator")
        cpu = "150m" if targets["RPCLatency"].indicators[0].value < 100 else "50m"
        requests = plugins.RecommendedResources(resources={"cpu": cpu})
        return plugins.RecommendationSpec(
            container_recommendations=[
                plugins.ContainerRecommendation(container_name=name, requests=requests) for name in subject.template
            ]
        )
