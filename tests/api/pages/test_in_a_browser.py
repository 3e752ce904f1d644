"""The pages in headless Chromium, against `fewlabel serve`."""

import io
import re
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright

from store import tokens
from store.database import Database
from tests.deployment import Deployment
from tests.samples import digit_zip
from tests.servers import program

HOSTILE = ["<img src=x onerror=alert(1)>", r"$x^2$ \input{a}", "=1+1 & \"q\" 'r' #?%"]
PATIENCE = 90_000


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE)
    keeps_pages = ["--disable-back-forward-cache"]  # As users' browsers do.
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium"), ignore_default_args=keeps_pages)


@pytest.fixture
def visitor(browser, service):
    """A page that fails the test if a script breaks, breaks the content policy, or asks another host."""
    origin, faults = str(service.base_url).rstrip("/"), []
    with browser.new_context(base_url=origin) as context:
        context.set_default_timeout(PATIENCE)
        page = context.new_page()
        page.route(
            lambda url: not url.startswith(origin), lambda route: (faults.append(route.request.url), route.abort())
        )
        page.on("pageerror", faults.append)
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        yield page
    assert faults == []


@pytest.fixture
def page(visitor, service):
    return sign_in(visitor, token(service))


def sign_in(page, token):
    page.goto("/signin")
    page.get_by_label("Token").fill(token)
    page.keyboard.press("Enter")
    page.wait_for_url("/")
    return page


def token(service):
    return service.headers["Authorization"].removeprefix("Bearer ")


def labels(service, dataset):
    return {each["id"]: each for each in service.read(f"/v1/datasets/{dataset}/labels", limit=1000)["items"]}


def test_a_stranger_is_told_how_to_sign_in_and_can(visitor, service):
    assert visitor.goto("/?jobs=job_0").status == 401
    visitor.get_by_label("Token").fill(token(service))
    visitor.keyboard.press("Enter")
    expect(visitor.get_by_role("heading", name="Built-in datasets")).to_be_visible()
    assert visitor.url.endswith("/?jobs=job_0")


def test_the_link_that_the_server_prints_signs_a_browser_in_once_and_a_button_signs_it_out(visitor, tmp_path, capfd):
    with Deployment(tmp_path) as deployment:
        server = deployment.listen("serve")
        server.read("/healthz")
        visitor.unroute_all()
        assert visitor.goto(str(server.base_url)).status == 401
        visitor.goto(link := re.search(r"http://\S+/signin\S+", capfd.readouterr().out)[0])
        expect(visitor.locator("#jobs")).to_contain_text("No jobs yet")
        expect(visitor.get_by_title("Signed in")).to_have_text("admin")
        visitor.get_by_role("button", name="Sign out").click()
        expect(visitor.get_by_label("Token")).to_be_visible()
        assert [visitor.goto(url).status for url in (link, str(server.base_url))] == [401, 401]


def test_after_a_token_is_revoked_back_shows_neither_its_pages_nor_its_photos(browser, service):
    dataset = service.upload("digits.zip", digit_zip())["id"]
    selection = service.create("selections", json={"dataset": dataset, "budget": 3, "policy": "random"})["id"]
    database = Database(f"sqlite:///{service.deployment.home}/fewlabel.db")
    with database.write() as session:
        secret = tokens.create(session, "leaver")
    service.ok("PUT", f"/v1/datasets/{dataset}/members/leaver", json={"role": "reader"})
    # Not `visitor`: Playwright turns the cache off for a page whose requests it watches.
    with browser.new_context(base_url=str(service.base_url)) as context:
        page = sign_in(context.new_page(), secret)
        page.goto(f"/v1/selections/{selection}/page")
        expect(page.locator("main")).to_contain_text("but not label it")
        photo = page.locator("main img").first.get_attribute("src")
        with page.expect_download():
            page.evaluate(f"location = '/v1/selections/{selection}?format=csv'")
        visited = ["/", f"/v1/selections/{selection}/page", photo, f"/v1/datasets/{dataset}/items"]
        assert [page.goto(path).status for path in [*visited[2:], "/healthz"]] == [200] * 3
        with database.write() as session:
            tokens.revoke(session, "leaver")
        for path in reversed(visited):
            page.evaluate("history.back()")
            expect(page).to_have_url(path)
            expect(page.get_by_label("Token")).to_be_visible()


def test_an_example_from_swagger_is_watched_to_its_end_without_a_reload(page, service):
    page.get_by_role("link", name="API", exact=True).click()
    operation = page.locator("#operations-jobs-submit_job")
    operation.get_by_text("Submit Job").click()
    operation.get_by_role("button", name="Try it out").click()
    with page.expect_response(lambda response: response.request.method == "POST") as posted:
        operation.get_by_role("button", name="Execute").click()
    job = posted.value.json()["id"]
    expect(operation.locator(".live-responses-table")).to_contain_text(job)

    # The job may end before its report opens. So it gets a second seed, and the page an answer from before the end.
    report = f"/v1/jobs/{job}/report"
    service.ok("POST", f"/v1/jobs/{job}/seeds", json={"seeds": [1]})
    early = service.read(report)
    page.route(f"**{report}", lambda route: route.fulfill(body=early.text, headers=dict(early.headers)), times=1)
    page.goto("/")
    page.locator(f"#{job} a").click()
    page.get_by_text("Spec", exact=True).click()
    assert "<progress" in early.text

    expect(page.locator("h1")).to_contain_text("succeeded")
    (cell,) = service.read(f"/v1/jobs/{job}/results")["cells"]
    expect(page.locator("#accuracy .big")).to_have_text(f"{cell['accuracy']['mean']:.1%}")
    expect(page.locator("#spec pre")).to_be_visible()
    watched = page.locator("main").text_content()
    page.reload()
    assert page.locator("main").text_content() == watched


def test_a_selection_is_labelled_from_the_keyboard_and_survives_an_outage(page, service):
    dataset = service.upload("digits.zip", digit_zip())["id"]
    selection = service.create("selections", json={"dataset": dataset, "budget": 5, "features": "pixels"})
    ids, known = [item["id"] for item in selection["items"]], labels(service, dataset)
    # A newer selection holds the same items, all as audit items. It is abandoned, so it must not decide their flags.
    service.create("selections", json={"dataset": dataset, "budget": 60, "policy": "random"})
    page.goto("/")
    page.locator(f"#{selection['id']} a").click()
    expect(page.locator("#stage")).to_contain_text(ids[0])

    page.keyboard.type("2ZE")
    page.keyboard.press("ArrowDown")
    page.keyboard.type(f"\n{HOSTILE[0]}\n1")
    page.keyboard.press("Control+z")
    expect(page.locator("#saving")).to_have_text("All saved")
    digits = page.locator("#classes button").all_text_contents()
    page.reload()
    expect(page.locator("#classes button")).to_have_text(digits)
    expect(page.locator("#stage")).to_contain_text(ids[3])
    expect(page.locator("#items span")).to_have_text(["two", "zero", HOSTILE[0], "", ""])

    page.route("**/labels?*", lambda route: route.abort(), times=1)
    page.keyboard.type("one\n/7\n")
    expect(page.locator("#saving")).to_have_text("2 not saved")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#done")).to_be_visible()

    stored = labels(service, dataset)
    assert stored.keys() - known.keys() == set(ids)
    assert [stored[id]["label"] for id in ids] == ["two", "zero", HOSTILE[0], "one", "7"]
    assert [stored[id]["chosen"] for id in ids] == [not item["audit"] for item in selection["items"]]


def test_names_that_hold_markup_show_as_plain_text_and_fit_a_phone(page, service):
    file, names = io.BytesIO(), dict(zip(("zero", "one", "two"), HOSTILE, strict=True))
    with zipfile.ZipFile(io.BytesIO(digit_zip())) as plain, zipfile.ZipFile(file, "w") as hostile:
        for member in plain.namelist():
            hostile.writestr(member.replace(".png", f"{HOSTILE[0]}{HOSTILE[2]}.png"), plain.read(member))
    dataset = service.upload("digits.zip", file.getvalue(), name=HOSTILE[0])["id"]
    service.ok("POST", f"/v1/datasets/{dataset}/labels", json={"rename": names})
    spec = {"name": HOSTILE[1], "dataset": dataset, "method": "supervised", "split": {"exclude_train": [0]}}
    job, _ = service.train(**spec)
    selection = service.create("selections", json={"dataset": dataset, "budget": 3, "policy": "random"})["id"]

    page.set_viewport_size({"width": 360, "height": 3000})
    for path, texts in {
        "/": HOSTILE[:2],
        f"/v1/jobs/{job}/report": HOSTILE,
        f"/v1/selections/{selection}/page": HOSTILE,
    }.items():
        page.goto(path)
        assert [text for text in texts if text not in page.locator("main").text_content()] == []
        assert page.locator("[onerror]").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert (page.locator("main img").count() > 0) == (path != "/")
        page.locator("main img").evaluate_all("images => Promise.all(images.map(image => image.decode()))")
