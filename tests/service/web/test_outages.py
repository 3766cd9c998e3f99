"""A list gets finished, or says that it is not, whatever the service does."""

import threading

import pytest
from playwright.sync_api import expect

BUSY = {"error": {"code": "busy", "message": "The service is busy. Try again in a second."}}
FAULTS = {
    "stopped": (lambda route: route.abort(), "is not answering"),
    "behind a proxy": (lambda route: route.fulfill(status=502, body="<html>"), "is not answering"),
    "busy": (lambda route: route.fulfill(status=503, json=BUSY), "is busy"),
}
SERVICE = "**/{predict*,health}"


@pytest.fixture
def paused(tab, address):
    """The page, with a clock that moves only when the test says."""
    tab.clock.install(time=0)
    tab.goto(address)
    expect(tab.locator("#choose")).to_be_visible()
    tab.clock.pause_at(3600)
    return tab


def break_halfway(page, model, fault):
    """Of six high cases, three are answered. It gives the function that mends the service."""
    page.set_input_files("#files", [model.file() for _ in range(3)])
    expect(page.locator("#missing")).to_have_text("All assessed")
    broken = [True]
    page.route(SERVICE, lambda route: fault(route) if broken else route.fallback())
    page.set_input_files("#files", [model.file() for _ in range(3)])
    return broken.clear


@pytest.mark.parametrize("name", FAULTS)
def test_an_unfinished_list_says_so_and_one_action_finishes_it(paused, model, name):
    fault, words = FAULTS[name]
    mend = break_halfway(paused, model, fault)
    expect(paused.locator("#trouble")).to_contain_text(words)
    expect(paused.locator("#trouble")).to_contain_text("Not assessed: 3 of 6 cases")
    expect(paused.locator("#progress")).to_have_text("6 cases, 3 high so far")
    mend()
    paused.get_by_role("button", name="Finish the list").click()
    expect(paused.locator("#progress")).to_have_text("6 cases, 6 high")
    expect(paused.locator("#trouble")).to_be_hidden()


def test_the_list_goes_on_by_itself_when_the_service_returns(page, model, exported):
    mend = break_halfway(page, model, FAULTS["stopped"][0])
    expect(page.locator("#trouble")).to_be_visible()
    assert [row["status"] for row in exported()] == ["ok"] * 3 + ["not_assessed"] * 3
    mend()
    expect(page.locator("#progress")).to_have_text("6 cases, 6 high")


def test_a_hung_service_is_announced_within_seconds(paused, model):
    gate = threading.Event()
    with paused.expect_request("**/predict*"):
        paused.set_input_files("#files", model.file(gate=gate))
    paused.clock.run_for(9_000)
    expect(paused.locator("#trouble")).to_be_hidden()
    paused.clock.run_for(2_000)
    expect(paused.locator("#trouble")).to_contain_text("slow to answer. Not assessed: 1 of 1 case")
    gate.set()
    expect(paused.locator("#band")).to_have_text("High risk")
    expect(paused.locator("#trouble")).to_be_hidden()


def test_a_request_that_is_always_dropped_is_given_up(page, model):
    page.route("**/predict*", lambda route: route.abort(), times=3)
    page.set_input_files("#files", model.file())
    expect(page.locator("#no-result")).to_contain_text("The request got no answer")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#agreement")).to_contain_text("0 of 6")


def test_cases_that_the_service_failed_on_are_finished_together(page, model):
    page.set_input_files("#files", [model.file(errors=[KeyError()] * n) for n in (1, 0, 1)])
    expect(page.locator("#trouble")).to_contain_text("The service failed on 2 cases")
    page.get_by_role("button", name="Finish the list").click()
    expect(page.locator("#progress")).to_have_text("3 cases, 3 high")


def redirect(page, address, other, file):
    """From now on, another service answers at the page's address."""

    def relay(route):
        sent = route.request
        # Playwright does not see a file's bytes in a request, so it sends the image itself.
        body = {"multipart": {"file": file}} if sent.method == "POST" else {}
        key = {name: text for name, text in sent.headers.items() if name == "x-api-key"}
        url = sent.url.replace(address, other)
        route.fulfill(response=page.request.fetch(url, method=sent.method, headers=key, **body))

    page.route("**/{predict*,info}", relay)


def test_a_change_of_model_is_announced_and_can_be_mended(page, assess, address, serve, next_model):
    assess("old.jpg")
    redirect(page, address, serve(next_model), next_model.file())
    assess("new.jpg")
    expect(page.locator("#mixed")).to_contain_text("The earlier one assessed 1 case")
    expect(page.locator("#rows li", has_text="Earlier model")).to_contain_text("old.jpg")
    page.get_by_role("button", name="Previous case").click()
    expect(page.locator("#outdated")).to_be_visible()
    page.get_by_role("button", name="Assess them again").click()
    expect(page.locator("#facts")).to_contain_text(next_model.model.version)
    expect(page.locator("#mixed")).to_be_hidden()


def test_a_list_resumes_after_a_wrong_key_and_then_the_right_one(page, address, serve, model):
    redirect(page, address, serve(model, api_key="new"), model.file())
    page.set_input_files("#files", [model.file() for _ in range(3)])
    expect(page.locator("#unlock")).to_contain_text("Not assessed: 3 of 3 cases")
    page.get_by_label("API key").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator("#wrong-key")).to_contain_text("did not accept")
    page.get_by_label("API key").fill("new")
    page.keyboard.press("Enter")
    expect(page.locator("#progress")).to_have_text("3 cases, 3 high")
    expect(page.locator("#unlock")).to_be_hidden()


def test_the_key_is_asked_for_and_forgotten(tab, serve, model):
    tab.goto(serve(model, api_key="clé"))
    tab.get_by_label("API key").fill("wrong")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("alert")).to_contain_text("did not accept")
    tab.get_by_label("API key").fill("clé")
    tab.keyboard.press("Enter")
    tab.get_by_role("button", name="Try a synthetic image").click()
    expect(tab.locator("#band")).to_be_visible()
    tab.reload()
    expect(tab.get_by_label("API key")).to_be_empty()
