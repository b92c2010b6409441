"""Answers requests, which are plain data, with a saved agent. It keeps nothing between them."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

from muzero_tf.envs import entries
from muzero_tf.envs.limits import read as read_limits
from muzero_tf.errors import UserError
from muzero_tf.inference.saved_agent import SavedAgent
from muzero_tf.inference.serving import schemas
from muzero_tf.inference.snapshot import EnvSnapshot

Body = dict[str, Any]
_MOST_ACTIONS = 100  # Of one forecast, during which all other requests wait.
_NUMBERS = {"type": "array", "items": {"type": "number"}}


class Route(NamedTuple):
    """What it does, the schemas of its request and its answer, and the work."""

    summary: str
    request: dict[str, Any]
    answer: dict[str, Any]
    work: Callable[[Body], Body]


class Service:
    """It must not be called from two threads at once.

    Attributes:
        routes: by name.
    """

    def __init__(self, snapshot: EnvSnapshot) -> None:
        self._spec = spec = snapshot.spec
        if spec.game or snapshot.policy.needs_simulator:
            raise UserError(
                "This agent needs a simulator or a game's state, which no request can carry. "
                + ("Use `export`." if spec.game else "Serve its policy: --num_simulations=0.")
            )
        self._agent, self._has_novelty = SavedAgent(snapshot), snapshot.has_forecasts
        self._remembers = any(x.size for x in self._agent.memory)
        seen, action = schemas.of_observation(spec), schemas.of_action(spec)
        past = {"memory": {"type": "array", "items": {}, "description": "The last answer's."}}
        bit = {"type": "integer", "minimum": 0, "maximum": 1}
        pair = {
            "type": "array",
            "items": {"type": ["number", "null"]},
            "minItems": 2,
            "maxItems": 2,
        }
        fields = {
            "observation": seen,
            "legal_actions": {"type": "array", "items": bit, "minItems": spec.num_actions},
            "limits": {"type": "object", "additionalProperties": pair},
            **past,
        }
        move = schemas.record(fields, ["observation"])
        many = {"type": "array", "items": action, "maxItems": _MOST_ACTIONS}
        ahead = {"type": "array", "items": seen}
        plan = {"action": action, "value": {"type": "number"}, "risk": {"type": "number"}}
        plan["novelty"] = {"type": ["number", "null"]}
        plan |= {"q_values": _NUMBERS, "visit_counts": _NUMBERS, "observations": ahead}
        plan["line"] = {
            "type": "array",
            "items": schemas.record({"action": action, "reward": plan["value"]}),
        }
        future = dict.fromkeys(("mean", "low", "high"), ahead) | {
            "rewards": _NUMBERS,
            "alive": _NUMBERS,
        }
        self.routes = {
            "act": Route(
                "The move to make",
                move,
                schemas.record({"action": action} | past, ["action"]),
                self._act,
            ),
            "plan": Route("The move, and the line ahead", move, schemas.record(plan), self._plan),
            "predict": Route(
                "What follows some actions",
                schemas.record(
                    {"observation": seen, "actions": many} | past, ["observation", "actions"]
                ),
                schemas.record(future),
                self._predict,
            ),
        }

    def example(self, name: str) -> Body:
        """A request that is allowed."""
        masks = {"legal_actions": [1] * self._spec.num_actions}
        return schemas.example(self.routes[name].request) | (
            masks if self._spec.masked and name != "predict" else {}
        )

    def answer(self, name: str, body: Any) -> Body:
        """Raises a `UserError` that names the field at fault."""
        route = self.routes[name]
        fields = route.request["properties"]
        if not isinstance(body, dict):
            raise UserError(f"The request must be a JSON object, with {', '.join(fields)}.")
        if unknown := body.keys() - fields.keys():
            raise UserError(f"{min(unknown)[:80]!r} is no field. They are {', '.join(fields)}.")
        if missing := [x for x in route.request["required"] if body.get(x) is None]:
            raise UserError(f"{missing[0]} is missing.")
        self._agent.memory = body.get("memory")
        seen = body["observation"]
        if not self._spec.from_columns:
            seen = schemas.rekeyed(seen, [leaf.path for leaf in self._spec.leaves])
        return schemas.plain(route.work(body | {"observation": seen}))

    def _act(self, body: Body) -> Body:
        action = self._choose(self._agent.act, body)
        return {"action": action} | ({"memory": self._agent.memory} if self._remembers else {})

    def _plan(self, body: Body) -> Body:
        plan = self._choose(self._agent.plan, body)
        novelty = self._agent.novelty(body["observation"]) if self._has_novelty else None
        return vars(plan) | {"line": [step._asdict() for step in plan.line], "novelty": novelty}

    def _predict(self, body: Body) -> Body:
        if not (isinstance(actions := body["actions"], list) and 0 < len(actions) <= _MOST_ACTIONS):
            raise UserError(f"actions must be a list of 1 to {_MOST_ACTIONS}.")
        paths = [part.path for part in entries.action_parts(self._spec)]
        actions = [schemas.rekeyed(x, paths) for x in actions]
        return dataclasses.asdict(self._agent.predict(body["observation"], actions))

    def _choose(self, method: Callable[..., Any], body: Body) -> Any:
        legal, limits = body.get("legal_actions"), body.get("limits")
        for field, check in (("legal_actions", self._spec.encode_mask), ("limits", read_limits)):
            try:
                if body.get(field) is not None:
                    check(body[field])
            except UserError as error:
                raise UserError(f"{field}: {error}") from None
        return method(body["observation"], legal, limits=limits)
