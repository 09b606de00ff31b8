"""Small random clusters, packed by podfit and by an exact solver."""

import pytest

from tests.packing.draw import draw
from tests.packing.solver import fewest_nodes

# Each has one node more than a packing that the solver finds, or cannot rule out, with fewer than ten.
MISSES = {148, 236, 330, 353, 494}


@pytest.mark.parametrize(
    "seed", [*range(9, 15), *(pytest.param(each, marks=pytest.mark.long) for each in range(15, 500))]
)
def test_the_count_is_within_a_tenth_of_the_best(seed, request):
    if seed in MISSES:
        request.applymarker(pytest.mark.xfail(reason="a known miss"))
    cluster = draw(seed, 8 + seed % 9, pending=False)
    pools = cluster.pack().pools
    for resized, nodes in (False, [each.repacked for each in pools]), (True, [each.after for each in pools]):
        count, best = sum(each.number for each in nodes), fewest_nodes(cluster, resized=resized)
        # The solver adds no node.
        has_new = any(each.is_new for own in nodes for each in own.loads)
        if best is None:
            assert has_new or any(remark.reason == "NoRoom" for each in pools for remark in each.remarks)
        else:
            assert (has_new or best <= count) and count <= best * 1.1
