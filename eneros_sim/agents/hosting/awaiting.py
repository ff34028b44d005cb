"""Running a user's `async` code from plain code."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable
from functools import cache
from typing import Any


def awaited(answer: Any) -> Any:
    """The answer itself, or the result of awaiting it."""
    if not inspect.isawaitable(answer):
        return answer
    result, error = asyncio.run_coroutine_threadsafe(_outcome(answer), _loop()).result()
    if error:
        raise error
    return result


async def _outcome(answer: Awaitable[Any]) -> tuple[Any, BaseException | None]:
    try:
        return await answer, None
    except BaseException as error:  # sys.exit() would end the loop itself
        return None, error


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for the process, as async clients keep their connections on it; in a thread, as a notebook runs its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
