"""What `--model=simulator` and `--symmetries` would make of an environment."""

from collections.abc import Iterator

from muzero_tf.envs.probes.finding import Finding, Level
from muzero_tf.envs.simulators.audit import audit
from muzero_tf.envs.simulators.fairness import Undeclared
from muzero_tf.envs.source import EnvSource
from muzero_tf.envs.spec import EnvSpec
from muzero_tf.envs.symmetries.verification import WrongSymmetry, verified
from muzero_tf.errors import EnvironmentCrash, UserError


def planning_findings(source: EnvSource, spec: EnvSpec) -> Iterator[Finding]:
    """One on its copies, and one on its symmetries if it has any."""
    try:
        method, rate = audit(source, spec)
        speed = f"{rate:,.0f} a second are made and stepped"
        message = f"--model=simulator would use {method}. The copies are independent, and {speed}."
        yield Finding("ok", "copies", message)
    except Undeclared as error:
        uses = "--model=simulator or an opponent that searches"
        yield Finding("ok", "copies", f"Training needs none. For {uses}, {error.remedy}.")
    except UserError as error:
        yield Finding("warning", "copies", f"This matters only to --model=simulator. {error}")
    try:
        symmetries, doubts = verified(source, spec)
    except (UserError, EnvironmentCrash) as error:
        # A method of that name which cannot be read may be meant for something else.
        level: Level = "error" if isinstance(error, WrongSymmetry) else "warning"
        yield Finding(level, "symmetries", str(error))
        return
    if doubts:
        yield Finding("warning", "symmetries", " ".join(doubts))
    elif symmetries:
        yield Finding("ok", "symmetries", f"It has {len(symmetries)}, and random play broke none.")
