"""A trainer that misbehaves as its run's seed says."""

import json
import os
import sys
import time

WORKS, CRASHES, HANGS, REFUSES, IGNORES_STOP, FAULTS, LACKS_ROOM = range(7)


def emit(**event):
    print(json.dumps(event), flush=True)


def carry_out(request, how):
    seed, task = request["key"]["seed"], request["task"]
    if seed == CRASHES:
        print('{"type": "prog', end="", flush=True)
        os.kill(os.getpid(), 9)
    if seed == HANGS:
        time.sleep(60)
    while seed == IGNORES_STOP:
        emit(type="progress", task=task, fraction=0.5)
        time.sleep(0.05)
    if seed == REFUSES:
        emit(type="failed", task=task, code="bad_data", message="no")
    elif seed == LACKS_ROOM and not os.environ.get("ROOM"):
        emit(type="lost", task=task, cause="no room", room=16_000_000)
    elif seed == FAULTS:
        emit(type="failed", task=task, code="internal_error", message="no", traceback="Traceback: here")
    else:
        emit(type="done", task=task, notes=[str(os.getpid()), how, sys.argv[1]])


if __name__ == "__main__":
    sys.stdin.readline()
    if os.environ.get("DIES_AT_START"):
        os.kill(os.getpid(), 9)
    capacity = json.loads(os.environ.get("CAPACITY", "{}"))
    gpu, device = os.environ.get("GPU"), sys.argv[1]
    if device == "auto":
        device, capacity["note"] = ("cuda" if gpu == "free" else "cpu"), (gpu == "full" and "The GPU is full.") or None
    if device == "cuda" and gpu == "full":
        sys.exit(emit(type="failed", code="unavailable", message="The GPU is full."))
    emit(type="ready", capacity={"environment": {"device": device, "versions": {}}} | capacity)
    for batch in map(json.loads, sys.stdin):
        for request in batch["requests"]:
            carry_out(request, f"{len(batch['requests'])} on {'one core' if batch['one_core'] else 'all cores'}")
