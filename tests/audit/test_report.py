"""The HTML page, in a real browser."""

import shutil

import pytest

from tests.conftest import unavailable
from tests.support.browser import Browser
from tests.support.files import config_map, decision, edge, fleet, obj
from tests.support.groups import sized_fleet, with_groups

HOSTILE = "</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        unavailable("chromium is not on PATH")
    with Browser(program, tmp_path_factory.mktemp("profile")) as running:
        yield running


def show(browser, repo):
    page = repo.folder.parent / "report.html"
    repo.run("report", "--out", page)
    browser.open(page)
    assert [request["request"]["url"] for request in browser.seen("Network.requestWillBeSent")] == [page.as_uri()]
    assert browser.seen("Runtime.exceptionThrown") == browser.seen("Log.entryAdded") == []
    return page


def test_it_shows_everything_as_text_and_works_by_keyboard(browser, repo):
    secret = obj("v1", "Secret", "login", "shop", stringData={"key": "hunter2"})
    with_groups(repo.write(fleet=sized_fleet(2, 4, 4)), "ml", model=(3, 2), waiting=1).commit(
        shop=secret, edge=edge("shop", 3)
    )
    repo.commit({"decisions/policy-model.yaml": decision("model", "wlc-1", reason=HOSTILE)})
    assert "hunter2" not in show(browser, repo).read_text()
    assert "150% over capacity" in browser.text("#capacity")
    assert "no Decision chooses among" in browser.text("#pending")
    assert "wlc-2 → wlc-1" in browser.text("#timeline")
    assert HOSTILE in browser.text("#why")
    assert browser.evaluate("document.images.length") == 0

    browser.press("/", "Tab", "ArrowDown", "ArrowRight", "ArrowRight", "Enter")
    assert "shop has 1 object at aisle-3" in browser.text("#why")
    assert "aisle=3 matches Location aisle-3" in browser.text("#why")


def test_it_stays_small_and_can_be_filtered_at_1000_clusters(browser, repo):
    apps = [item for n in range(100) for item in (config_map(f"team-{n}"), edge(f"team-{n}", n + 900, name=f"p{n}"))]
    show(browser, repo.commit(fleet=fleet(1000), apps=apps))
    assert browser.evaluate("document.querySelectorAll('*').length") < 2000
    assert "Locations 1 to 20 of 1000" in browser.text("#column-pages")
    browser.press("/", *"team-77 wlc-977")
    assert browser.text("#matrix").split() == ["aisle-977", "team-77", "1"]
