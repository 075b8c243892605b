"""How much of a call a diagnosis can afford to count and trace.

It should take no more than 5 s and ten calls. Some of that is gone before counting starts: a first call can
take as long as eight later ones, and two or three more are timed.
"""

import time

FIXED_COST_S = 5
CALLS = 10
PASSES = 2  # Counting and tracing each make one call.
# What those two and the report add for each operator, on a slow host. A GPU's trace has more events.
OPERATOR_COST_S = {"cpu": 0.2e-3, "cuda": 0.35e-3}
# So for a module of tiny operators, they take as long as this many calls.
CALLS_IN_FULL = 16

# Bounds on the operators to count and trace in full. Fewer than the first would hardly save time. The second
# keeps a report's memory in check, and rises by so many for each second of a slower call.
FEWEST_IN_FULL = 15_000
MOST_IN_FULL = 25_000
IN_FULL_PER_S = 10_000


class Budget:
    def __init__(self, device_kind: str) -> None:
        self.is_lifted = False
        """Whether the user has asked for every operator, however long that takes."""
        self._operator_cost_s = OPERATOR_COST_S[device_kind]
        self._started_s = time.perf_counter()

    def restart(self) -> None:
        """Call this once the inputs have been made."""
        self._started_s = time.perf_counter()

    def is_tight(self, wall_s: float) -> bool:
        """Whether a call this long could have too many operators."""
        return CALLS_IN_FULL * wall_s > self._left_s(wall_s)

    def most_in_full(self, wall_s: float) -> int:
        affordable = (self._left_s(wall_s) - PASSES * wall_s) / self._operator_cost_s
        most = max(MOST_IN_FULL, IN_FULL_PER_S * wall_s)
        return round(max(FEWEST_IN_FULL, min(affordable, most)))

    def _left_s(self, wall_s: float) -> float:
        return FIXED_COST_S + CALLS * wall_s - (time.perf_counter() - self._started_s)
