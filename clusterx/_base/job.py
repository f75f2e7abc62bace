"""One call's threads and progress bar."""

import contextlib
from collections.abc import Iterator
from typing import Self

from clusterx._base.arguments import whole_number
from clusterx._base.extras import require
from clusterx._base.threads import thread_count
from clusterx._base.types import Bar
from clusterx._kernels.runtime import Idle, Monitor, most_threads, work_for_threads

MAX_THREADS = most_threads
_NO_BAR = Idle()


class Job(Monitor):
    """Passed to each kernel of a call, which polls it for Ctrl-C and progress."""

    _bar: Bar | None = None
    _steps_shown = 0

    def __init__(self, n_threads: int | None = None, progress: bool | Bar = False) -> None:
        if n_threads is not None:
            n_threads = whole_number(n_threads, "n_threads", 1, MAX_THREADS)
        if not (type(progress) is bool or progress is None or hasattr(progress, "update")):
            raise TypeError(f"progress must be True, False or a tqdm bar, not {progress!r}")
        self._requested_threads = n_threads
        self._progress = progress

    @property
    def requested_threads(self) -> int | None:
        """To pass on to a public function."""
        return self._requested_threads

    def sized(self, work: float) -> Self:
        """Use one thread or all of them for the next kernel, by its multiply-adds."""
        self.n_threads = 1 if work < work_for_threads else thread_count(self._requested_threads)
        return self

    def showing(
        self, label: str, unit: str, total: int | None = None
    ) -> contextlib.AbstractContextManager[None]:
        """Show the steps that kernels count within this block, if the user asked for a bar."""
        if self._progress is False or self._progress is None:
            return _NO_BAR
        return self._drawing(label, unit, total)

    @contextlib.contextmanager
    def _drawing(self, label: str, unit: str, total: int | None) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            if isinstance(self._progress, bool):
                tqdm = require("tqdm.auto", "progress", "progress=True").tqdm
                self._bar = stack.enter_context(tqdm(desc=label, unit=f" {unit}", total=total))
            else:
                self._bar = self._progress
            self.steps_done = self._steps_shown = 0
            self.counts_steps = True
            yield
            self.report()
            self._bar = None

    def uncounted(self) -> contextlib.AbstractContextManager[None]:
        """For a helper kernel, whose steps are not the bar's."""
        return _NO_BAR if self._bar is None else self._pausing()

    @contextlib.contextmanager
    def _pausing(self) -> Iterator[None]:
        bar, self._bar, done = self._bar, None, self.steps_done
        yield
        self._bar, self.steps_done = bar, done

    def advance(self, n_steps: int) -> None:
        self.steps_done += n_steps
        self.report()

    def quiet(self) -> Job:
        """With the same threads and no bar, for a method that this call uses."""
        return Job(self._requested_threads)

    def report(self) -> None:
        if self._bar is not None:
            done = self.steps_done
            self._bar.update(done - self._steps_shown)
            self._steps_shown = done
