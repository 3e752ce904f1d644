"""What the labelling page holds when it opens."""

import json
import re


def opened(service, selection, **params):
    html = service.read(f"/v1/selections/{selection}/page", **params).text
    return html, json.loads(re.search(r'id="state">(.*?)</script>', html)[1])


def test_a_long_selection_of_table_rows_resumes_at_the_first_unfinished_part(service):
    sheet = "id,<i>size</i>,label\n" + "".join(f"</script>{row},{row}.5,\n" for row in range(210))
    dataset = service.upload("sizes.csv", sheet.encode(), id_column="id")["id"]
    selection = service.create("selections", json={"dataset": dataset, "budget": 203, "policy": "random"})
    ids = [item["id"] for item in selection["items"]]
    service.ok("POST", f"/v1/datasets/{dataset}/labels", json={"labels": dict.fromkeys(ids[:201], "small")})

    html, state = opened(service, selection["id"])
    assert state["items"] == [{"id": id, "label": "small" if id == ids[200] else None} for id in ids[200:]]
    assert state["labelledElsewhere"] == 200
    assert f"<dt>&lt;i&gt;size&lt;/i&gt;</dt><dd>{ids[-1].removeprefix('</script>')}.5</dd>" in html
    assert len(opened(service, selection["id"], part=1)[1]["items"]) == 200


def test_a_row_shows_the_free_text_that_no_model_uses(service):
    sheet = "size,complaint,label\n" + "".join(f"{row % 3},parcel {row} never came,\n" for row in range(60))
    dataset = service.upload("complaints.csv", sheet.encode())
    assert "complaint" not in dataset["columns"]
    selection = service.create("selections", json={"dataset": dataset["id"], "budget": 2, "policy": "random"})
    assert opened(service, selection["id"])[0].count("never came") == 2


def test_only_a_reader_is_warned_that_labels_will_not_be_kept(service):
    dataset = service.upload("sizes.csv", b"size,label\n1.5,\n2.5,\n3.5,\n")["id"]
    selection = service.create("selections", json={"dataset": dataset, "budget": 2, "policy": "random"})["id"]
    theirs = service.deployment.colleague("colleague")
    for role in ("reader", "labeller"):
        service.ok("PUT", f"/v1/datasets/{dataset}/members/colleague", json={"role": role})
        page = service.ok("GET", f"/v1/selections/{selection}/page", headers=theirs)
        saved = service.post(f"/v1/datasets/{dataset}/labels", json={"labels": {"0": "a"}}, headers=theirs)
        assert ('id="read-only"' in page.text, saved.status_code) == ((True, 403) if role == "reader" else (False, 200))
