"""A shop that orders stock once a day, as a Gymnasium environment.

docs/your-environment.md takes it from `check` to a served model. Run as a module, it finds the best
reorder-point rule by grid search, which is the score to beat:

    python -m examples.inventory
"""

import argparse
import functools
import itertools

import gymnasium
import numpy as np
from gymnasium import spaces

LARGEST_ORDER = 100
LEAD_DAYS = 2
MEAN_DEMAND = (14, 14, 16, 18, 24, 34, 20)  # By weekday.
PRICE, UNIT_COST, DELIVERY_FEE, STORAGE_COST = 5.0, 3.0, 40.0, 0.2
REORDER_POINT, TARGET = 55, 145  # The best rule, as `main` finds it.


class Inventory(gymnasium.Env):
    """The action is how many units to order. The reward is the day's profit.

    An order arrives after `LEAD_DAYS`. Demand that finds no stock is lost. An order that could
    overfill the warehouse is masked. `demand` scales the customers, and `info` has the figures
    that a shopkeeper would ask for.
    """

    # Nothing is hidden or drawn in advance, so --model=simulator may search copies.
    metadata = {"render_modes": [], "fully_observed": True}  # noqa: RUF012
    action_space = spaces.Discrete(LARGEST_ORDER + 1)

    def __init__(self, capacity=150, days=56, demand=1.0):
        self.capacity, self.days, self.demand = capacity, days, demand
        self.observation_space = spaces.Dict(
            stock=spaces.Box(0, capacity, (1,)),
            on_order=spaces.Box(0, LARGEST_ORDER, (LEAD_DAYS,)),  # The next to arrive comes first.
            weekday=spaces.Discrete(7),
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)  # All randomness comes from self.np_random.
        self.stock = int(self.np_random.integers(self.capacity // 2))
        self.on_order, self.day = [0] * LEAD_DAYS, 0
        return self._observe()

    def step(self, action):
        self.stock += self.on_order.pop(0)
        self.on_order.append(action)
        wanted = int(self.np_random.poisson(self.demand * MEAN_DEMAND[self.day % 7]))
        sold = min(self.stock, wanted)
        self.stock -= sold
        self.day += 1
        costs = UNIT_COST * action + DELIVERY_FEE * (action > 0) + STORAGE_COST * self.stock
        observation, info = self._observe()
        info |= {"lost_sales": wanted - sold, "stock": self.stock}
        # The shop would trade on, so the last day is a time limit and not a termination.
        return observation, PRICE * sold - costs, False, self.day >= self.days, info

    def _observe(self):
        observation = {
            "stock": np.float32([self.stock]),
            "on_order": np.float32(self.on_order),
            "weekday": self.day % 7,
        }
        room = self.capacity - self.stock - sum(self.on_order)
        return observation, {"action_mask": np.arange(LARGEST_ORDER + 1) <= room}


def reorder(observation, reorder_point=REORDER_POINT, target=TARGET):
    """The rule: order up to `target` whenever stock and orders fall to the point."""
    position = int(observation["stock"][0] + sum(observation["on_order"].tolist()))
    return min(target - position, LARGEST_ORDER) if position <= reorder_point else 0


def rule(observation, info):
    """The same, as `--baseline` and `--init_from` call it."""
    return reorder(observation)


def log_rule(seeds, random_share=0.0, rule=reorder, demand=1.0):
    """For `fit`, an episode of the rule for each seed, with a share of its orders random."""
    env, episodes = Inventory(demand=demand), []
    for seed in seeds:
        rng = np.random.default_rng([seed, 1])
        observation, info = env.reset(seed=seed)
        episode = dict(observations=[observation], actions=[], rewards=[])
        episode |= dict(terminations=[], truncations=[])
        for _ in range(env.days):
            action = rule(observation)
            if rng.random() < random_share:
                action = int(rng.choice(np.flatnonzero(info["action_mask"])))
            observation, *outcome, info = env.step(action)
            for column, value in zip(
                episode.values(), (observation, action, *outcome), strict=True
            ):
                column.append(value)
        episodes.append(episode)
    return episodes


def mean_profit(episodes):
    return np.mean([sum(episode["rewards"]) for episode in episodes])


def score_rule(reorder_point, target, seeds, demand=1.0):
    rule = functools.partial(reorder, reorder_point=reorder_point, target=target)
    return mean_profit(log_rule(seeds, rule=rule, demand=demand))


def main():
    parser = argparse.ArgumentParser(description="Finds the best reorder-point rule.")
    parser.add_argument("--demand", type=float, default=1.0)
    demand = parser.parse_args().demand
    print("Trying every rule, which takes up to a minute.", flush=True)
    levels = range(0, Inventory().capacity + 1, 5)
    rules = itertools.combinations(levels, 2)
    point, target = max(rules, key=lambda rule: score_rule(*rule, range(100), demand))
    profit = score_rule(point, target, range(100, 2100), demand)
    print(f"At {point} units, order up to {target}: {profit:.0f} over 2,000 fresh episodes.")


if __name__ == "__main__":
    main()
