"""The HTML report in a real browser, with no network."""

import io
import re
from dataclasses import replace

import numpy as np
import pytest
import yaml
from playwright.async_api import expect
from pypdf import PdfReader

from cli.scan.report import report
from cli.shared.clusters import Clusters
from cli.shared.options import PriceSettings
from podfit.api.size import Size
from tests.harness.pages import HOSTILE, NARROW, WIDE, cells, width
from tests.harness.scans import MI, PRICES, clusters_of, scan_of

money = PriceSettings().money


@pytest.fixture
def opened(open_page):
    def open_report(scan, *where, **options):
        clusters = scan if isinstance(scan, Clusters) else clusters_of(scan)
        return open_page(report(clusters, PriceSettings()), *where, **options)

    return open_report


async def names(page):
    return await page.locator("tbody th button:visible").all_text_contents()


@pytest.mark.parametrize("viewport", [WIDE, NARROW], ids=["wide", "narrow"])
async def test_a_large_report_opens_with_the_nodes_and_each_container_has_its_plots_and_yaml(opened, viewport):
    page = await opened(scan_of(500, containers=("app", "proxy", "logs"), nodes=(12, 10, 7)), viewport)
    assert await page.locator(".figure").first.inner_text() == "$300"
    await expect(page.locator(".answer")).to_contain_text("free 3 nodes. That is $3,600 a year, or 21% of")
    assert await cells(page, "#steps tbody tr") == [
        ["Now", "14", "$1,400"],
        ["Repacking alone, which is not counted", "-2", "-$200"],
        ["The new sizes", "-3", "-$300"],
        ["After", "9", "$900"],
    ]
    general = page.locator(".pool").first
    assert [await each.locator("i").count() for each in await general.locator(".nodes").all()] == [12, 10, 7]
    pin = "debug-0 has no controller, so node node-0 stays; the same holds for 6 more pods and 1 more node"
    for said in ("bound by memory", "half of its CPU stays empty", pin, "5 more"):
        await expect(general).to_contain_text(said)
    shown = await names(page)
    assert (len(shown), shown[:2]) == (50, ["app-499", "app-0"])

    await page.get_by_role("button", name="app-0", exact=True).click()
    await expect(page.locator(".details .plot")).to_have_count(6)
    copies = page.locator(".yaml button")
    for position in (0, 1):
        await copies.nth(position).click()
        await expect(copies).to_have_text(["Copied" if each == position else "Copy YAML" for each in range(3)])
    copied = await page.evaluate("navigator.clipboard.readText()")
    assert copied.startswith("# Deployment shop-0/app-0\n")
    resources = {"requests": {"cpu": "400m", "memory": "900Mi"}, "limits": {"cpu": "2", "memory": "1200Mi"}}
    assert yaml.safe_load(copied) == [{"name": "proxy", "resources": resources}]
    assert await width(page) <= viewport["width"]


async def test_the_totals_are_those_of_what_is_shown_and_the_address_holds_the_view(opened):
    scan = scan_of(120)
    page = await opened(scan)

    async def shows(*numbers):
        saving = money(sum(PRICES.of(scan.findings[each].saved) for each in numbers))
        await expect(page.locator("#saving")).to_have_text(saving)
        assert sorted(await names(page)) == sorted(f"app-{each}" for each in numbers) or len(numbers) > 50
        ((title, *_, total),) = await cells(page, "#workloads tfoot tr")
        assert (title.split(" (")[0], total) == (f"Total of {len(numbers)}", saving)

    await page.locator("#namespace").select_option("shop-3")
    await shows(3, 43, 83)
    await expect(page.locator("#levels")).to_have_text(
        "The saving at each --risk: careful $55, balanced $73, lean $92."
    )
    await page.get_by_label("Name or label").press_sequentially("app-4")
    await shows(43)
    await page.get_by_role("cell", name="shop-3").click()
    await expect(page.locator(".details")).to_be_visible()

    sent = await opened(scan, address="#" + page.url.partition("#")[2])
    await expect(sent.locator(".details")).to_be_in_viewport()
    await expect(sent.locator("#list")).to_have_text('Workloads (matching "app-4", namespace shop-3)')
    assert await names(sent) == ["app-43"]

    await page.go_back()
    await expect(page.locator(".details")).to_have_count(0)
    await page.go_back()
    await shows(3, 43, 83)
    await expect(page.get_by_label("Name or label")).to_have_value("")
    await page.go_back()
    await shows(*range(120))
    await expect(page.locator("#namespace")).to_have_value("")

    await page.goto(f"{page.url}#open=shop-39/Deployment/app-119&sort=nonsense")
    await expect(page.locator(".details")).to_be_in_viewport()
    await page.goto(page.url.partition("#")[0] + "#namespace=gone")
    await expect(page.get_by_role("status")).to_have_text("No workload matches.")
    await expect(page.locator("#namespace")).to_have_value("gone")


async def test_a_search_goes_by_names_and_labels_and_not_by_the_words_of_the_page(opened):
    scan = scan_of(4)
    scan.findings[3] = replace(scan.findings[3], workload=scan_of(1, "memcached").findings[0].workload)
    page = await opened(scan)
    for words, found in (
        ("mem", ["memcached"]),
        ("cpu", []),
        ("kube", []),
        ("TEAM=t1", ["app-1"]),
        ("t2", ["app-2"]),
        ("oomkilled deployment", ["app-1"]),
        (" shop-0/app ", ["app-0"]),
    ):
        await page.get_by_label("Name or label").fill(words)
        assert await names(page) == found, words


async def test_a_workload_at_risk_opens_with_what_to_do_and_its_kill_marked(opened):
    page = await opened(scan_of(120), address="#namespace=shop-0")
    await page.get_by_role("link", name="shop-36/app-76").click()
    await expect(page.locator(".details")).to_be_in_viewport()
    await expect(page.locator(".details .risks")).to_contain_text("raises its memory limit to 1200Mi")
    memory = page.locator("[data-resource=memory]")
    await expect(memory.locator("figcaption")).to_contain_text(
        "Limit now 1Gi New limit 1200Mi OOM kill Jan 13 14:00 UTC"
    )
    assert await memory.locator("line.mark").get_attribute("x1") == "75%"
    await expect(memory.locator("line.limit")).to_have_count(2)


@pytest.mark.parametrize("scheme", ["light", "dark"])
async def test_a_plot_is_to_scale_and_can_be_read_by_eye_pointer_and_screen_reader(opened, scheme):
    scan = scan_of(1)
    ((key, (cpu, memory)),) = scan.usage.plots.items()
    scan.usage.plots[key] = [None, 731, *cpu[2:]], memory
    page = await opened(scan, address="#open=shop-0/Deployment/app-0", color_scheme=scheme, timezone_id="Asia/Tokyo")
    figure = page.locator("[data-resource=cpu]")
    plot = figure.get_by_role("img", name="CPU usage over time, which peaks at 731m around Jan 8 09:30 UTC")
    assert await plot.locator(".amount").all_text_contents() == ["0", "1 CPU", "2 CPU"]
    assert await plot.locator(".time").all_text_contents() == ["Jan 10", "Jan 12", "Jan 14"]
    legend = "CPU Usage Request now 1006m Recommended 400m Limit now 4, off the scale New limit 2"
    await expect(figure.locator("figcaption")).to_have_text(legend)
    await expect(figure.locator(".why")).to_contain_text("takes its node's idle CPU, up to the limit of 2")

    async def top(selector, position=0):
        return await plot.locator(selector).nth(position).evaluate("shape => shape.getBBox().y")

    zero, thousand = await top(".grid"), await top(".grid", 1)
    drawn = [1000 * (zero - await top(each)) / (zero - thousand) for each in (".usage", ".now", ".then", ".then.limit")]
    assert drawn == pytest.approx([731, 1006, 400, 2000], abs=1)

    await plot.locator("g").first.hover()
    await expect(figure.locator(".readout")).to_have_text("Jan 8 09:30 UTC: up to 731m")

    paper = await luminance(page.locator("table"), "backgroundColor")
    assert (paper < 0.5) == (scheme == "dark")
    for selector, paint, least in ("text", "fill", 4.5), (".usage", "fill", 3), (".now, .then", "stroke", 3):
        darker, lighter = sorted([paper, await luminance(plot.locator(selector).last, paint)])
        assert (lighter + 0.05) / (darker + 0.05) >= least, selector


async def luminance(element, paint):
    """As WCAG defines it."""
    colour = await element.evaluate(f"element => getComputedStyle(element).{paint}")
    channels = np.array(re.findall(r"\d+", colour), float) / 255
    return ((channels + 0.055) / 1.055) ** 2.4 @ [0.2126, 0.7152, 0.0722]


async def test_a_container_with_no_usage_has_its_sizes_and_no_plot(opened):
    scan = scan_of(1)
    scan.usage.plots.clear()
    page = await opened(scan, address="#open=shop-0/Deployment/app-0")
    await expect(page.locator("figcaption").first).to_contain_text("CPU Request now 1006m Recommended 400m")
    await expect(page.get_by_role("img")).to_have_count(0)


async def test_a_print_has_every_row_the_headings_on_each_page_and_the_name_of_the_filter(opened):
    page = await opened(scan_of(120, nodes=(12, 10, 7)), address="#search=app")
    await page.get_by_role("button", name="app-40", exact=True).scroll_into_view_if_needed()
    pages = [each.extract_text() for each in PdfReader(io.BytesIO(await page.pdf())).pages]
    rows = [re.findall(r"app-(\d+) +Deployment", each) for each in pages]
    assert sorted(int(each) for some in rows for each in some) == list(range(120))
    assert len(pages) > 2 and all("Namespace" in text for text, some in zip(pages, rows, strict=True) if some)
    assert "".join(pages).count("OOMKilled") == 5 and "".join(pages).count('Total of 120 (matching "app")') == 1
    assert "shop/db-6" in pages[0], "what is folded away on the screen"
    await page.emulate_media(media="print")
    await expect(page.locator("thead th").first).to_have_css("position", "static")


@pytest.mark.parametrize(
    ("count", "containers", "most"), [(50, ("app", "proxy", "logs"), 10**6), (1000, ("app",), 3 * MI)]
)
def test_a_report_fits_in_a_mail(count, containers, most):
    scan = scan_of(count, containers=containers, nodes=(1000, 900, 700))
    assert len(report(clusters_of(scan), PriceSettings()).encode()) < most


async def test_2000_workloads_are_sorted_filtered_and_opened_by_keyboard_alone(opened):
    page = await opened(scan_of(2000))

    async def press(*keys):
        for key in keys:
            await page.keyboard.press(key)

    await page.get_by_role("link", name="List all 80").press("Enter")
    await expect(page.locator("#shown")).to_contain_text("Showing 50 of 80")
    await press("Tab", "Tab", "Tab", "Home", "Shift+Tab", "Shift+Tab")
    await page.keyboard.type("TEAM=t199")
    assert await names(page) == ["app-199", *(f"app-{number}" for number in range(1990, 2000))]
    await press("Control+a", "Backspace", "Tab", "Tab", "Tab", "Enter", "Enter")
    await expect(page.locator("[aria-sort=descending]")).to_have_text("Workload")
    assert (await names(page))[:2] == ["app-1999", "app-1998"]
    await press(*["Tab"] * 6, "Space")
    await expect(page.locator(".details .plot")).to_have_count(2)
    await press("Space")
    await expect(page.locator(".details")).to_have_count(0)
    await page.locator("#more").press("Enter")
    await expect(page.locator(":focus")).to_have_text("app-1949")


async def test_each_cluster_has_a_row_and_one_that_failed_is_named(opened):
    found = {"eu": scan_of(2, nodes=(12, 10, 7)), "us": scan_of(1)}
    page = await opened(Clusters(found, {"asia": "no connection"}))
    assert await cells(page, "#clusters tbody tr, #clusters tfoot tr") == [
        ["eu", "2", "$28", "14 → 9", "$1,400 → $900", "$300"],
        ["us", "1", "$14", "unknown", "unknown", "unknown"],
        ["asia", "", "Failed"],
        ["Total", "3", "$42", "14 → 9", "$1,400 → $900", "$300"],
    ]
    await expect(page.locator("main > :first-child")).to_contain_text("No figure here includes asia")
    await expect(page.locator("main")).to_contain_text("The nodes of us could not be counted")
    await page.locator("#cluster").select_option("us")
    await page.get_by_role("button", name="app-0").click()
    assert page.url.endswith("#cluster=us&open=us/shop-0/Deployment/app-0")
    await expect(page.locator(".details")).to_have_count(1)


async def test_names_labels_and_notes_stay_text(opened):
    name = HOSTILE.replace("{", "{{").replace("}", "}}") + "{}"
    scan = scan_of(3, name, containers=(HOSTILE,))
    scan.findings[0] = replace(scan.findings[0], workload=scan.findings[0].workload._replace(labels={HOSTILE: HOSTILE}))
    page = await opened(Clusters({HOSTILE: scan}, {"other": HOSTILE}), NARROW)
    await page.locator(".risks a").click()
    await expect(page.locator(".details h3")).to_contain_text(HOSTILE)
    assert (await names(page))[0] == f"{HOSTILE}0" and HOSTILE in await page.locator(".caveats li").text_content()
    await page.get_by_label("Name or label").fill(HOSTILE)
    assert await page.locator("img").count() == 0 and await page.title() != "run"
    assert await width(page) <= NARROW["width"]


async def test_a_mail_program_that_runs_no_script_shows_every_row_and_the_same_totals(opened):
    plain, scripted = [await opened(scan_of(60), java_script_enabled=each) for each in (False, True)]
    assert len(await names(plain)) == 60
    for selector in ("[data-sum]", "[data-share]", "#saving"):
        assert await plain.locator(selector).all_inner_texts() == await scripted.locator(selector).all_inner_texts()


async def test_growth_reads_as_an_extra_cost(opened):
    page = await opened(scan_of(1, sized=Size(2006, None, 900 * MI), nodes=(4, 4, 5)))
    leads = await page.locator(".lead :is(dt, .figure)").all_inner_texts()
    assert leads == ["Extra cost in nodes, a month", "$100", "Extra cost in requests, a month", "$23"]
    await expect(page.locator("main")).to_contain_text("The new sizes need 1 more node. That is $1,200 a year")


async def test_lower_requests_that_free_no_node_are_no_saving_and_a_part_of_a_cluster_is_named(opened):
    page = await opened(replace(scan_of(2, nodes=(100, 100, 100)), scope="namespace shop"))
    await expect(page.locator(".answer")).to_contain_text(
        "$0 The new sizes free no node, though they give back requests worth $28 a month."
    )
    await expect(page.locator("header")).to_contain_text("namespace shop")
    await expect(page.locator(".pool").first).to_contain_text("A box is up to 5 nodes")
    await expect(page.locator(".nodes").first.locator("i")).to_have_count(20)


async def test_a_scan_that_found_nothing_says_so(opened):
    scan = scan_of(0)
    scan.notes.append("no workload is in any namespace")
    page = await opened(scan)
    await expect(page.locator("#saving")).to_have_text("Not known yet")
    await expect(page.get_by_text("no workload is in any namespace")).to_be_visible()
    await expect(page.get_by_role("table")).to_have_count(0)
