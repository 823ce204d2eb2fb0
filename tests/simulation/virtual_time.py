"""An event loop whose time jumps to the next timer, and whose chances are determined by a seed."""

import asyncio
import selectors
from hashlib import blake2b

EPOCH = 1_800_000_000  # the wall clock at the start of a run


class _Timers(selectors.SelectSelector):
    """Never waits, and moves the time on instead."""

    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits for another, and no timer is set"
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self, seed):
        self._seed, self._timers = seed, _Timers()
        super().__init__(self._timers)

    def time(self):
        return self._timers.now

    def wall_clock(self):
        return EPOCH + self._timers.now

    def run_in_executor(self, executor, function, *arguments):
        """Do at once what was meant for a thread, whose timing no seed could determine."""
        future = self.create_future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:  # noqa: BLE001 - whoever awaits the future gets it
            future.set_exception(error)
        return future

    def chance(self, *subject):
        """Return a number from 0 to 1 that depends only on the seed, the time and the subject.

        Draws from one generator would depend on their order, and so on how Python happens to order a set.
        """
        text = repr((self._seed, round(self._timers.now, 6), subject))
        return int.from_bytes(blake2b(text.encode(), digest_size=4).digest()) / 2**32

    def uniform(self, low, high):
        """Stand in for `random.uniform`, by which the product spreads out its timers."""
        return low + (high - low) * self.chance(low, high)

    def pass_time(self, seconds):
        self.run_until_complete(asyncio.sleep(seconds))

    def end_tasks(self):
        while tasks := asyncio.all_tasks(self):
            for task in tasks:
                task.cancel()
            self.run_until_complete(asyncio.wait(tasks))
