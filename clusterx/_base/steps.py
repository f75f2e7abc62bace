"""Methods as generators, so that one fit and a batch of thousands run the same code.

A method yields a number, its cost in multiply-adds, once its input is checked. It then yields the
kernel calls that it needs, and goes on when they have run. It returns its result.
"""

import functools
import inspect
from collections.abc import Callable, Generator, Iterable
from typing import Any

from clusterx._base.job import Job
from clusterx._kernels import runtime
from clusterx._kernels.runtime import Call

type Steps[Result] = Generator[float | list[Call], None, Result]

# What a bad item of a batch can raise.
ITEM_ERRORS = (ValueError, TypeError, MemoryError)


def calling(call: Any, work: float) -> list[Call]:
    call.work = work
    return [call]


def running(call: Any, work: float) -> Steps[None]:
    """The steps of a lone call that only fills its arrays."""
    yield calling(call, work)
    call.check()


def run[Result](steps: Steps[Result], job: Job) -> Result:
    try:
        while True:
            step = next(steps)
            if isinstance(step, list):
                _run_calls(step, job)
    except StopIteration as stop:
        result: Result = stop.value
        return result
    finally:
        steps.close()


def _run_calls(calls: list[Call], job: Job) -> None:
    """Calls that would keep the other threads waiting get them all, and the rest one each."""
    if len(calls) == 1:
        runtime.run_with_team(calls[0], job.sized(calls[0].work))
        return
    calls, n_large = sorted(calls, key=lambda call: -call.work), 0
    work_left = sum(call.work for call in calls)
    for call in calls:
        n_threads = job.sized(work_left).n_threads
        if call.work * n_threads <= work_left and n_large < len(calls) - 1:
            break
        runtime.run_with_team(call, job.sized(call.work))
        work_left, n_large = work_left - call.work, n_large + 1
    if n_large < len(calls):
        runtime.run_side_by_side(tuple(calls[n_large:]), job.sized(work_left))


def together(
    all_steps: Iterable[Steps[Any]], kept_errors: tuple[type[Exception], ...] = ()
) -> Steps[list[Any]]:
    """Several methods in lockstep. An error of a kept type takes its result's place."""
    waiting = dict(enumerate(all_steps))
    results: list[Any] = [None] * len(waiting)
    while waiting:
        calls: list[Call] = []
        for index, steps in list(waiting.items()):
            try:
                while not isinstance(step := next(steps), list):
                    pass
                calls += step
            except StopIteration as stop:
                results[index] = stop.value
                del waiting[index]
            except kept_errors as error:
                results[index] = error
                del waiting[index]
        if calls:
            yield calls
    return results


@functools.cache
def _defaults(function: Callable[..., Any]) -> dict[str, Any]:
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.default is not each.empty}


def with_defaults(function: Callable[..., Any], **options: Any) -> dict[str, Any]:
    """A public function's options, as its steps take them: all but the threads and the bar."""
    merged = _defaults(function) | options
    if len(merged) > len(_defaults(function)):
        unknown = next(name for name in options if name not in _defaults(function))
        raise TypeError(f"{function.__name__} has no option {unknown!r}")
    del merged["n_threads"], merged["progress"]
    return merged
