"""The HTTP side of `serve`, on FastAPI and uvicorn."""

import contextlib
import json
import socket
import sys
from typing import Any

import fastapi
import uvicorn
from fastapi.responses import JSONResponse

from muzero_tf.errors import UserError
from muzero_tf.inference.config import ServeConfig
from muzero_tf.inference.serving.service import Service
from muzero_tf.inference.snapshot import EnvSnapshot

_BYTES_FOR_AN_ENTRY, _FEWEST_BYTES = 32, 2**20
_LONGEST_MESSAGE = 1000


def make_app(snapshot: EnvSnapshot) -> fastapi.FastAPI:
    """Each call is compiled here, so that no request waits for that."""
    service, run = Service(snapshot), snapshot.settings.run
    entries = snapshot.spec.input_size * (1 + getattr(snapshot.settings.agent, "history", 0))
    largest = max(_FEWEST_BYTES, _BYTES_FOR_AN_ENTRY * entries)
    app = fastapi.FastAPI(
        title=f"muzero_tf: {run.agent}",
        description=f"A request may have up to {largest:,} bytes.",
        redoc_url=None,
    )

    @app.get("/health", summary="Whether the agent is ready")
    async def health() -> dict[str, Any]:
        source = {"checkpoint": snapshot.config.checkpoint, "env_steps": snapshot.env_steps}
        return {"status": "ok", "agent": run.agent, "action_repeat": run.action_repeat, **source}

    for name in service.routes:
        _add_route(app, service, name, largest)
        with contextlib.suppress(UserError):  # Such an agent tells each caller what it lacks.
            service.answer(name, service.example(name))
    return app


def _add_route(app: fastapi.FastAPI, service: Service, name: str, largest: int) -> None:
    """The agent runs on the server's one thread. A move takes less than a hand-over would."""

    async def answer(request: fastapi.Request) -> JSONResponse:
        body = bytearray()
        async for chunk in request.stream():
            if len(body := body + chunk) > largest:
                return _refusal(413, f"The request has more than {largest:,} bytes.")
        try:
            given = json.loads(body)
        except (ValueError, RecursionError) as error:
            return _refusal(400, f"The request is not JSON: {error}.")
        try:
            return JSONResponse(service.answer(name, given))
        except UserError as error:
            return _refusal(422, str(error))

    route = service.routes[name]
    content = {"schema": route.request, "example": service.example(name)}
    app.post(
        f"/{name}",
        name=name,
        summary=route.summary,
        responses={200: {"content": {"application/json": {"schema": route.answer}}}},
        openapi_extra={"requestBody": {"required": True, "content": {"application/json": content}}},
    )(answer)


def _refusal(status: int, message: str) -> JSONResponse:
    return JSONResponse(
        {"detail": message[:_LONGEST_MESSAGE].encode(errors="replace").decode()}, status
    )


def serve(config: ServeConfig, snapshot: EnvSnapshot) -> None:
    """Runs until it is interrupted."""
    family = socket.AF_INET6 if ":" in config.host else socket.AF_INET
    print("Compiling the agent's calls, which can take a minute.", file=sys.stderr, flush=True)
    app = make_app(snapshot)
    try:
        listener = socket.create_server((config.host, config.port), family=family)
    except OSError as error:
        where = f"--host={config.host} --port={config.port}"
        raise UserError(f"{where} cannot be listened on: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    host = f"[{config.host}]" if family == socket.AF_INET6 else config.host
    url = f"http://{host}:{listener.getsockname()[1]}"
    print(f"Serving {config.run_dir} on {url}. {url}/docs shows its requests.", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
