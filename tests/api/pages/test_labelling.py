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
