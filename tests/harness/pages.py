"""Reads a page in the browser."""

from playwright.async_api import expect

HOSTILE = """</script><img src=x onerror="document.title='run'">{{7*7}}"""
WIDE, NARROW = {"width": 1280, "height": 900}, {"width": 360, "height": 740}

expect.set_options(timeout=60_000)


async def width(page):
    return await page.evaluate("document.documentElement.scrollWidth")


async def cells(page, selector):
    rows = await page.locator(selector).all()
    return [[each.strip() for each in await row.locator("th, td").all_inner_texts()] for row in rows]
