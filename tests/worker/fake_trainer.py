"""A trainer that misbehaves as its run's seed says."""

import json
import os
import sys
import time

WORKS, CRASHES, HANGS, REFUSES, IGNORES_STOP = range(5)


def emit(**event):
    print(json.dumps(event), flush=True)


if __name__ == "__main__":
    sys.stdin.readline()
    emit(type="ready", environment={"device": "cpu", "versions": {}})
    for line in sys.stdin:
        seed = json.loads(line)["slot"]["seed"]
        if seed == CRASHES:
            print('{"type": "prog', end="", flush=True)
            os.kill(os.getpid(), 9)
        if seed == HANGS:
            time.sleep(60)
        while seed == IGNORES_STOP:
            emit(type="progress", fraction=0.5)
            time.sleep(0.05)
        if seed == REFUSES:
            emit(type="failed", code="bad_data", message="no")
        else:
            emit(type="done", notes=[str(os.getpid())])
