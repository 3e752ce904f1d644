"""How long a running server takes to import each file, and how quickly it answers meanwhile.

    python benchmarks/imports.py FILE...

Each dataset is deleted afterwards.
"""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cli.client import Client


def measure(file: Path) -> None:
    client, answers, started = Client.from_settings(), [], time.perf_counter()
    with ThreadPoolExecutor(1) as background:
        upload = background.submit(Client.from_settings().upload, file, {})
        while not upload.done():
            asked = time.perf_counter()
            client.get("/v1/datasets/iris")
            answers.append(time.perf_counter() - asked)
            time.sleep(0.1)
    seconds, dataset = time.perf_counter() - started, upload.result()
    client.request("DELETE", f"/v1/datasets/{dataset['id']}")
    print(f"| {file.name} | {dataset['rows']:,} rows | {seconds:.1f} s | slowest answer {1000 * max(answers):.0f} ms |")


if __name__ == "__main__":
    for name in sys.argv[1:]:
        measure(Path(name))
