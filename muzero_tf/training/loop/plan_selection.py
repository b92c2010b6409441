"""Plays the policy alone and each size of plan on the same episodes, and picks what ships."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple

from muzero_tf.core.contract import Evaluation, Paired, Plans
from muzero_tf.networks.weights import Weights

Play = Callable[[Weights], Evaluation]

_log = logging.getLogger(__name__)


class PlanChoice(NamedTuple):
    """The best `horizon`, whether it `pays`, and by horizon each plan's lead over the policy."""

    plans: Plans
    horizon: int
    pays: bool
    leads: dict[int, Paired]

    @property
    def weights(self) -> Weights:
        """Those to ship."""
        return self.plans.acting(self.horizon, self.pays)

    def report(self, final: Evaluation, play: Play) -> dict[str, Any]:
        """For `summary.json`. `final` is the shipped agent's, on the episodes that `play` plays."""
        alone = play(self.plans.acting(self.horizon, False)) if self.pays else final
        paired = Paired.of(final.returns, alone.returns)
        return {
            "horizon": self.horizon if self.pays else None,
            "policy_return": alone.mean_return,
            "gain": paired.lead,
            "standard_error": paired.error,
            "tried": [
                {"horizon": horizon, "gain": x.lead, "standard_error": x.error}
                for horizon, x in self.leads.items()
            ],
        }


def choose(plans: Plans, play: Play) -> PlanChoice:
    """A lead counts less its standard error, since the best of several has been lucky too."""
    _log.info("Playing the policy alone and its plans on the same episodes.")
    alone = play(plans.acting(plans.horizons[0], False)).returns
    leads = {}
    for horizon in plans.horizons:
        leads[horizon] = paired = Paired.of(play(plans.acting(horizon, True)).returns, alone)
        message = "A plan of %d imagined steps adds %.4g to the policy (standard error %.2g)."
        _log.info(message, horizon, paired.lead, paired.error)
    horizon = max(leads, key=lambda x: leads[x].lead - leads[x].error)
    return PlanChoice(
        plans, horizon, plans.must_plan or leads[horizon].lead > leads[horizon].error, leads
    )
