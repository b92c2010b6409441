"""What `serve` adds to a move, against an empty FastAPI route, and how it stands many clients.

    python -m benchmarks.service RUN

The times are medians over one kept connection. Run nothing else meanwhile.
"""

import contextlib
import http.client
import json
import re
import socket
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import fastapi
import uvicorn

import muzero_tf
from benchmarks import processes
from muzero_tf.inference.serving.schemas import plain
from muzero_tf.storage.run_directory import RunDirectory

REQUESTS, CLIENTS, TIMED = 10_000, 16, 1000


def serve_nothing() -> None:
    app, listener = fastapi.FastAPI(), socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    @app.post("/act")
    async def act():
        return {}

    print(f"127.0.0.1:{listener.getsockname()[1]}", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


@contextlib.contextmanager
def started(command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield int(re.search(r"127\.0\.0\.1:(\d+)", process.stdout.readline())[1])
        finally:
            process.terminate()


def client(port):
    connection = http.client.HTTPConnection("127.0.0.1", port)

    def ask(body):
        connection.request("POST", "/act", body)
        return json.load(connection.getresponse()).get("action")

    return ask


def main(run_dir: str) -> None:
    flags, agent = RunDirectory(run_dir).stored_flags(), muzero_tf.load(run_dir)
    env = muzero_tf.make_env(flags["env"], flags["env_kwargs"])
    seen = [env.reset(seed=seed)[0] for seed in range(TIMED)]
    bodies = [json.dumps({"observation": plain(x)}).encode() for x in seen]
    expected = [plain(agent.act(x)) for x in seen]
    with (
        started([sys.executable, "-m", "benchmarks.service"]) as empty,
        started(processes.command("serve", run_dir=run_dir, port=0)) as port,
    ):
        calls, times = [(agent.act, seen), (client(port), bodies), (client(empty), bodies)], []
        for i in range(TIMED):
            for call, given in calls:
                began = time.perf_counter()
                call(given[i])
                times.append(1000 * (time.perf_counter() - began))
        alone, served, nothing = (statistics.median(times[i::3]) for i in range(3))

        def right(first: int) -> int:
            ask, own = client(port), range(first, REQUESTS, CLIENTS)
            return sum(ask(bodies[i % TIMED]) == expected[i % TIMED] for i in own)

        count = sum(ThreadPoolExecutor(CLIENTS).map(right, range(CLIENTS)))
    print(
        f"A move takes {alone:.2f} ms in Python and {served:.2f} ms served. An empty route takes "
        f"{nothing:.2f} ms, so the service adds {(served - alone) / nothing:.2f} times that. Of "
        f"{REQUESTS:,} requests from {CLIENTS} clients, {count:,} got the answer of `act`."
    )


if __name__ == "__main__":
    main(sys.argv[1]) if sys.argv[1:] else serve_nothing()
