from tests.servers import eventually, free_port


def test_an_upload_a_selection_and_a_prediction_do_not_wait_for_a_run(service):
    holdout = {"dataset": "iris", "split": {"policy": "holdout"}}
    model = service.train(**holdout, method="supervised")[1]["model"]
    job = service.ok("POST", "/v1/jobs", json=holdout | {"method": "m2", "epochs": 10_000, "batch_size": 8})["id"]
    try:
        eventually(lambda: service.read(f"/v1/jobs/{job}")["state"] == "running")
        table = "a,label\n" + "".join(
            f"{row * row % 17 / 2},{'xy'[row % 2] if row < 10 else ''}\n" for row in range(30)
        )
        service.create("selections", json={"dataset": service.upload("t.csv", table.encode())["id"], "budget": 3})
        service.create("predictions", json={"run": model, "dataset": "iris"})
        assert service.read(f"/v1/jobs/{job}")["state"] == "running"
    finally:
        service.ok("DELETE", f"/v1/jobs/{job}")


def test_serve_refuses_a_device_that_is_not_there(service):
    refused = service.deployment.command("serve", "--port", free_port(), "--device", "cuda:99")
    assert (refused.returncode, "There is no device 'cuda:99'" in refused.stderr) == (1, True)
