"""Runs async work concurrently, and raises a failure without wrapping it in an exception group."""

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from typing import TypeVar

import anyio
from anyio.abc import TaskGroup

T = TypeVar("T")
R = TypeVar("R")


@asynccontextmanager
async def task_group() -> AsyncIterator[TaskGroup]:
    """Open a task group that raises its first failure unwrapped, so that a plain `except` catches it."""
    try:
        async with anyio.create_task_group() as tasks:
            yield tasks
    except ExceptionGroup as problems:
        raise problems.exceptions[0] from None


async def map_concurrently(work: Callable[[T], Awaitable[R]], items: Iterable[T], at_once: int) -> list[R]:
    """Run `work` on up to `at_once` items at a time, and return the results in the order of the items.

    The first failure is raised unwrapped.
    """
    listed = list(items)
    if len(listed) == 1:
        return [await work(listed[0])]
    results: dict[int, R] = {}
    remaining = enumerate(listed)

    async def go_on() -> None:
        for index, item in remaining:
            results[index] = await work(item)

    async with task_group() as tasks:
        for _ in range(min(at_once, len(listed))):
            tasks.start_soon(go_on)
    return [results[index] for index in range(len(listed))]
