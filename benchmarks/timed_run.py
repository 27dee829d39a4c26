"""One `caption` in a fresh process, as JSON: first tile, time inside the networks, peak memory."""

from __future__ import annotations

import json
import sys
import threading
import time
from collections import Counter
from dataclasses import asdict
from typing import Any

import psutil

import changecap
from changecap.inference.runtime import OnnxGraphs


def main() -> None:
    inside: Counter[int] = Counter()
    facts: dict[str, Any] = {"peak_bytes": 0}
    untimed, process = OnnxGraphs.run, psutil.Process()

    def timed(*arguments: Any) -> Any:
        started = time.perf_counter()
        outputs = untimed(*arguments)
        inside[threading.get_ident()] += time.perf_counter() - started  # type: ignore[assignment]
        return outputs

    def note(event: changecap.Event) -> None:
        if event["event"] == "progress" and event["done"]:
            facts.setdefault("first_tile_at", time.time())

    def watch_memory() -> None:
        while True:
            facts["peak_bytes"] = max(facts["peak_bytes"], process.memory_info().rss)
            time.sleep(0.1)

    OnnxGraphs.run = timed  # type: ignore[method-assign, assignment]
    threading.Thread(target=watch_memory, daemon=True).start()
    summary = changecap.caption(**json.loads(sys.argv[1]), overwrite=True, on_event=note)
    print(json.dumps(asdict(summary) | facts | {"network_s": inside.total() / max(1, len(inside))}))


if __name__ == "__main__":
    main()
