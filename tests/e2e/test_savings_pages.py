"""`podfit savings -o html` in a real browser."""

import io
from zoneinfo import ZoneInfo

import pytest
from playwright.async_api import expect
from pypdf import PdfReader

from cli.savings.ledger import Day, Ledger, Nodes, Question, Saved
from cli.savings.ledger_output import print_ledgers
from cli.savings.rate import Rate
from cli.savings.rate_output import print_rates
from cli.shared.clusters import Clusters
from cli.shared.options import PriceSettings
from podfit.api.meta import Ref
from podfit.rules.savings.account import Account
from podfit.rules.savings.ledger_period import month_period
from podfit.rules.savings.price_list import price_list
from podfit.rules.savings.prices import Requests
from tests.harness.pages import HOSTILE, NARROW, WIDE, cells, width
from tests.harness.scans import NOW, PRICES

UTC, GIB = ZoneInfo("UTC"), 2**30
NOVEMBER = Question(month_period("2026-11", UTC, NOW), UTC, "team", "shop")
LISTED = price_list(PRICES, "$")


def ledger_of(saving_on, teams=("shop", "search")):
    """The tenth has no data, and two of ten nodes go on the sixteenth."""
    periods = list(NOVEMBER.period.days(UTC))
    days = {
        period: Day(24, Saved(20 * saving_on(day), 90 * saving_on(day), 5, saving_on(day)), 24 * (10 - 2 * (day > 15)))
        for day, period in enumerate(periods, 1)
    } | {periods[9]: Day(0, Saved(), 0)}
    each = Saved(*(amount / len(teams) for amount in Saved.total(day.saved for day in days.values())))
    nodes = Nodes(10, 8, {("m5.large", "false"): 6240}, 8.97, 5990)
    return Ledger("eu", dict.fromkeys(teams, each), days, [periods[9]], nodes, [], LISTED)


def rate_of(cores_now, names=("web", "api")):
    before, now = Requests(4000, 8 * GIB), Requests(cores_now * 1000, 8 * GIB)
    account = Account(3, before, now, Requests(max(now.cpu - before.cpu, 0), 0))
    total = Account.total([account] * len(names))
    workloads = {("shop", Ref("apps/v1", "Deployment", name)): account for name in names}
    return Rate("eu", workloads, {"shop": total}, total, [], LISTED)


@pytest.fixture
def opened(open_page, capsys):
    def open_savings(found, viewport=WIDE, failed=None):
        clusters = Clusters(found, failed or {})
        if any(isinstance(each, Rate) for each in found.values()):
            print_rates(clusters, PriceSettings(), "html", by_namespace=True)
        else:
            print_ledgers(clusters, NOVEMBER, PriceSettings(), "html")
        return open_page(capsys.readouterr().out, viewport)

    return open_savings


async def cards(page):
    return await page.locator(".card :is(dt, .figure)").all_inner_texts()


@pytest.mark.parametrize("viewport", [WIDE, NARROW], ids=["wide", "narrow"])
async def test_a_month_opens_with_money_and_nodes_and_names_the_time_without_data(opened, viewport):
    page = await opened({"eu": ledger_of(lambda day: 10 * (day - 3), ("shop", HOSTILE))}, viewport)
    assert (await cards(page))[:6] == ["Saving", "$3,680", "Nodes in all", "10 → 8", "Core-hours freed", "73,600"]
    await expect(page.locator("header")).to_contain_text("in namespace shop from 2026-11-01 00:00")
    await expect(page.locator(".caveats")).to_contain_text("2026-11-10 00:00 to 2026-11-11 00:00")
    teams = [(row[0], row[-1]) for row in await cells(page, "table:not(.days) tr")]
    assert teams == [("Team", "Saving"), (HOSTILE, "$1,840"), ("shop", "$1,840"), ("Total", "$3,680")]
    heights = await page.locator(".days tbody tr").evaluate_all("rows => rows.map((each) => each.offsetHeight)")
    assert max(heights) < 35 and await width(page) <= viewport["width"], "no date is broken into lines"
    await expect(page.locator(".track .extra")).to_have_count(2)

    printed = "".join(each.extract_text() for each in PdfReader(io.BytesIO(await page.pdf())).pages)
    assert all(f"2026-11-{day:02}" in printed for day in range(1, 31)) and "no data" in printed


@pytest.mark.parametrize("viewport", [WIDE, NARROW], ids=["wide", "narrow"])
@pytest.mark.parametrize(
    ("found", "lead", "savings"),
    [
        ([ledger_of(lambda day: -1), ledger_of(lambda day: -2)], ["Extra cost", "$87"], ["-$29", "-$58", "-$87"]),
        ([rate_of(1), rate_of(9)], ["Extra cost a month", "$92"], ["$138", "-$230", "-$92"]),
    ],
    ids=["ledger", "rate"],
)
async def test_growth_is_an_extra_cost_and_a_failed_cluster_is_in_no_total(opened, found, lead, savings, viewport):
    page = await opened(dict(zip(("eu", "us"), found, strict=True)), viewport, {"asia": "no connection"})
    assert (await cards(page))[:2] == lead and await page.locator(".lead.extra").count() == 1
    rows = {row[0]: row[-1] for row in await cells(page, "table:first-of-type :is(tbody, tfoot) tr")}
    assert rows == dict(zip(("eu", "us", "Total", "asia"), [*savings, "failed"], strict=True))
    assert await width(page) <= viewport["width"]


async def test_no_figure_is_shown_where_every_cluster_failed(opened):
    page = await opened({}, failed={"eu": "no connection", "us": "no data"})
    assert [row[-1] for row in await cells(page, "tbody tr, tfoot tr")] == ["failed", "failed"]
    assert "$" not in await page.locator("main").inner_text()
