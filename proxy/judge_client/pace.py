"""How many calls a judge takes at once, learnt from how long it takes to answer."""


class Pace:
    """It grows while answers are quick, and halves before they would time out.

    A server that works through its calls one at a time thus gets a short line, and not one whose
    end it reaches only after the caller has given up.
    """

    def __init__(self) -> None:
        self._at_once = 2.0
        self._slowed_at = 0.0

    def at_once(self, most: int) -> int:
        self._at_once = min(self._at_once, most)
        return max(1, int(self._at_once))

    def answered(self, began: float, ended: float, timeout: float) -> None:
        if ended - began < timeout / 4:
            self._at_once += 1
        elif ended - began > timeout / 2:
            self.slow_down(began, ended)
        else:
            self._at_once += 0.5 / self._at_once

    def slow_down(self, began: float, ended: float) -> None:
        if began > self._slowed_at:  # Calls that were already under way say nothing new.
            self._at_once = max(1.0, self._at_once / 2)
            self._slowed_at = ended
