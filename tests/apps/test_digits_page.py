"""The drawing page, in a real browser."""

import shutil
import threading

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from apps.digits import main as digits

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
SEVEN, ONE = (
    [(30, 30), (70, 30), (120, 30), (90, 90), (65, 150)],
    [(220, 120), (218, 190), (216, 260)],
)


@pytest.fixture(scope="module")
def url():
    with digits.prepared(0, None) as (server, listener):
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        server.should_exit = True
        thread.join()


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium or Chrome on PATH")
def test_mouse_and_touch(url):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER, args=["--disable-quic"])
        page, asked, errors = browser.new_page(has_touch=True), [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", errors.append)
        page.goto(url)
        pad = page.locator("#pad").bounding_box()

        for x, y in SEVEN:
            page.mouse.move(pad["x"] + x, pad["y"] + y)
            if (x, y) == SEVEN[0]:
                page.mouse.down()
        page.mouse.up()
        expect(page.locator("#answer b")).to_have_text("7", timeout=60_000)
        counts = [page.locator(f"#{name} canvas").count() for name in digits.LAYERS]
        assert counts == [6, 6, 16, 16, 1, 1, 10]
        assert page.locator("#F6 canvas").evaluate("c => [c.width, c.height]") == [7, 12]

        page.click("#clear")
        expect(page.locator("#C1 canvas")).to_have_count(0)
        screen = page.context.new_cdp_session(page)
        for kind, (x, y) in zip(("touchStart", "touchMove", "touchMove"), ONE, strict=True):
            point = {"x": pad["x"] + x, "y": pad["y"] + y}
            screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        expect(page.locator("#answer b")).to_have_text("1", timeout=60_000)
        browser.close()
    assert errors == []
    assert all(address.startswith(url) for address in asked)


def test_bad_requests_get_a_reason(url):
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
        assert "not a JPEG" in client.post("look", content=b"no picture").json()["error"]
        assert client.post("look", content=bytes(digits.MOST_BYTES + 1)).status_code == 413
