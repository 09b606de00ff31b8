"""What a recommender says about one VPA. It travels in a signal."""

from podfit.api.base import ApiModel
from podfit.api.recommendation import RecommendationSpec


class Advice(ApiModel):
    vpa_uid: str
    recommender: str
    """Advice counts only while the VPA names this recommender."""
    at: float
    """Seconds since the epoch. The newest advice wins."""
    spec: RecommendationSpec | None = None
    """None leaves the recommendation as it is."""
    reason: str = ""
    """Empty when podfit does not run this recommender, which takes the condition off the VPA."""
    message: str = ""
