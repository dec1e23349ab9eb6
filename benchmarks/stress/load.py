"""10,000 requests from 16 clients on loopback, some bad, with a version published midway."""

import base64
import io
import json
import resource
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import numpy as np
from PIL import Image

import cnnkit

REQUESTS, CLIENTS = 10_000, 16


def body(file: bytes) -> str:
    return json.dumps({"instances": [{"b64": base64.b64encode(file).decode()}]})


def main() -> None:
    test, model = cnnkit.data.load("digits").test, cnnkit.models.lenet5(weights="mnist")
    assert test
    pixels, files = next(test.pixels())[:100], []
    for picture in pixels:
        Image.fromarray(picture[..., 0]).save(buffer := io.BytesIO(), "PNG")
        files.append(buffer.getvalue())
    bad = [body(files[0][:60]), body(b"GIF89a"), "{", '{"instances": [1]}']
    second = cnnkit.models.lenet5(kernel_initializer="lecun_uniform")
    expected = [network.predict(pixels, verbose=0) for network in (model, second)]
    with tempfile.TemporaryDirectory() as root:
        folder = cnnkit.export(model, Path(root, "digits")).parent
        with (
            cnnkit.serving.serve(folder, 0, "embedded") as server,
            httpx.Client(trust_env=False, timeout=60) as http,
            ThreadPoolExecutor(CLIENTS) as pool,
        ):

            def ask(i: int) -> str:
                content = bad[i // 10 % 4] if i % 10 == 0 else body(files[i % 100])
                reply = http.post(f"{server.urls['digits']}:predict", content=content)
                if i % 10 == 0:
                    return (
                        "refused with a reason"
                        if reply.is_client_error and reply.json()["error"]
                        else "WRONG"
                    )
                answer = reply.json()["predictions"][0]["probabilities"]
                right = [np.abs(table[i % 100] - answer).max() < 1e-5 for table in expected]
                return f"right by version {right.index(True) + 1}" if any(right) else "WRONG"

            started, tally = time.perf_counter(), Counter[str]()
            for done, verdict in enumerate(pool.map(ask, range(REQUESTS)), 1):
                tally[verdict] += 1
                if done == REQUESTS // 5:
                    cnnkit.export(second, folder)
            print(f"{dict(tally)} in {time.perf_counter() - started:.0f} s")
        Path(root, "digit.png").write_bytes(files[0])
        for done in range(1, 2001):
            cnnkit.predict(model, Path(root, "digit.png"))
            if done in (100, 1000, 2000):
                pages = int(Path("/proc/self/statm").read_text().split()[1])
                print(f"After {done} predictions: {pages * resource.getpagesize() >> 20} MB")


if __name__ == "__main__":
    main()
