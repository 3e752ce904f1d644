from tests.samples import wine_sheet


def test_a_dataset_is_shared_and_made_private_again_at_the_command_line(command_line, idle):
    fewlabel = command_line(idle.deployment)
    bob = idle.deployment.colleague("bob")
    id = idle.ok("POST", "/v1/datasets", files={"file": ("a.csv", b"a\n1")})["id"]
    assert fewlabel("share", id).out == "It has no members.\n"
    assert fewlabel("share", id, "bob").out == "bob: reader\n"
    assert idle.get(f"/v1/datasets/{id}", headers=bob).status_code == 200
    assert fewlabel("share", id, "bob", "--role", "labeller", "--json").json == [{"name": "bob", "role": "labeller"}]
    assert "no token named 'bobb'" in fewlabel("share", id, "bobb", code=1).err
    fewlabel("share", id, "bob", "--role", "none")
    assert idle.get(f"/v1/datasets/{id}", headers=bob).status_code == 404


def test_the_jobs_of_a_former_member_go_with_a_dataset_only_when_asked(fewlabel, service):
    id, cleo = service.upload("wine.csv", wine_sheet()[0])["id"], service.deployment.colleague("cleo")
    fewlabel("share", id, "cleo")
    service.ok("POST", "/v1/jobs", json={"dataset": id, "method": "supervised"}, headers=cleo)
    fewlabel("share", id, "cleo", "--role", "none")
    assert "--former-jobs" in fewlabel("delete", id, code=1).err
    fewlabel("delete", id, "--former-jobs")
    assert service.get(f"/v1/datasets/{id}").status_code == 404
