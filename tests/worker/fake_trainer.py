"""A trainer that misbehaves as its run's seed says."""

import json
import os
import sys
import time

WORKS, CRASHES, HANGS, REFUSES, IGNORES_STOP, FAULTS = range(6)


def emit(**event):
    print(json.dumps(event), flush=True)


def carry_out(order, how):
    seed, task = order["slot"]["seed"], order["task"]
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
    elif seed == FAULTS:
        emit(type="failed", task=task, code="internal_error", message="no", traceback="Traceback: here")
    else:
        emit(type="done", task=task, notes=[str(os.getpid()), how])


if __name__ == "__main__":
    sys.stdin.readline()
    if os.environ.get("DIES_AT_START"):
        os.kill(os.getpid(), 9)
    capacity = json.loads(os.environ.get("CAPACITY", "{}"))
    emit(type="ready", capacity={"environment": {"device": "cpu", "versions": {}}} | capacity)
    for assignment in map(json.loads, sys.stdin):
        for order in assignment["orders"]:
            carry_out(order, f"{len(assignment['orders'])} on {'one core' if assignment['one_core'] else 'all cores'}")
