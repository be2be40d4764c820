"""What a user does on a page."""

from playwright.sync_api import expect


def settled(page):
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")


def choose(page, label, option):
    box = page.get_by_role("combobox", name=label).first
    box.click()
    box.fill(option)
    page.get_by_role("option", name=option).first.click()
    settled(page)


def enter(page, label, value):
    page.get_by_label(label, exact=True).fill(value)
    page.keyboard.press("Enter")


def chart(page, key):
    return page.locator(f".st-key-{key} .js-plotly-plot")


def click(page, name):
    page.get_by_role("button", name=name).first.click()
