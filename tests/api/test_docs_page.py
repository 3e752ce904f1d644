from playwright.sync_api import expect, sync_playwright

from tests.servers import program


def test_the_docs_page_runs_an_example_and_needs_no_other_host(service):
    origin, elsewhere = str(service.base_url).rstrip("/"), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        page.route(
            lambda url: not url.startswith(origin), lambda route: (elsewhere.append(route.request.url), route.abort())
        )
        page.goto(origin)
        page.get_by_role("button", name="Authorize").first.click()
        page.locator(".auth-container input").fill(service.headers["Authorization"].removeprefix("Bearer "))
        page.locator(".auth-container").get_by_text("Authorize", exact=True).click()
        page.locator(".auth-container").get_by_text("Close").click()

        operation = page.locator("#operations-jobs-submit_job")
        operation.get_by_text("Submit Job").click()
        operation.get_by_role("button", name="Try it out").click()
        with page.expect_response(lambda response: response.request.method == "POST") as posted:
            operation.get_by_role("button", name="Execute").click()
        job = posted.value.json()["id"]
        expect(operation.locator(".live-responses-table")).to_contain_text(job)
    assert elsewhere == []
    service.finish(f"/v1/jobs/{job}")
