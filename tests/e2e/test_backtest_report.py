"""`podfit backtest -o html` in a real browser."""

from playwright.async_api import expect

from cli.backtest.report import MOST_PLOTTED
from tests.harness.pages import HOSTILE, NARROW, width

START = 1_800_000_000


async def test_it_compares_the_levels_and_plots_the_chosen_one(cli, open_page, tmp_path):
    name = HOSTILE.replace('"', "")
    rows = [f"{START + step * 900},{name},0.18,{1000 if step == 4 else 300}Mi" for step in range(300)]
    rows += [f"{START},idle-{number},0.001,20Mi" for number in range(MOST_PLOTTED)]
    (tmp_path / "usage.csv").write_text("\n".join(["time,workload,cpu,memory", *rows]))
    done = await cli("backtest", tmp_path / "usage.csv", "-o", "html", "--risk", "lean")
    page = await open_page(done.stdout, NARROW)

    totals = page.locator("table").first
    await expect(totals.locator("tbody th")).to_have_text(["careful", "balanced", "lean", "fixed"])
    careful, balanced, lean, _ = (int(each[:-2]) for each in await totals.locator("td:nth-child(4)").all_inner_texts())
    assert careful >= balanced > 1000 > lean
    await expect(page.locator(".caveats")).to_contain_text("all 101 workloads. Only the 100 busiest")

    first = page.locator("details").first
    await expect(first.locator("summary")).to_have_text(name)
    await expect(first.locator(".readout").last).to_contain_text("Usage peaks at 1,000Mi")
    heights = []
    for level in ("lean", "careful"):
        await expect(first.locator("figcaption").last).to_contain_text(f"Request at {level}")
        heights.append(float((await first.locator("svg line.then").last.get_attribute("y1")).removesuffix("%")))
        await page.get_by_label("Level of risk").select_option("careful")
    assert heights[0] > 60 > 40 > heights[1]

    last = page.locator("details").last
    await last.locator("summary").click()
    await expect(last.locator("svg")).to_have_count(2)
    await expect(last).to_contain_text("Too little usage to score")
    assert await width(page) == NARROW["width"]
