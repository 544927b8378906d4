"""Reading on another thread while earlier batches are in use."""

import queue
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from typing import Any, TypeVar

Item = TypeVar("Item")
DEPTH = 8  # small items ahead, which keeps every core fed
SMALL = 1 << 23  # bytes. A larger item counts as several, and of the largest there is only one ahead


def read_ahead(items: Iterator[Item], nbytes: Callable[[Item], int]) -> Generator[Item, None, None]:
    ready: queue.SimpleQueue[Any] = queue.SimpleQueue()
    room, stopped = threading.Semaphore(DEPTH), threading.Event()

    def size(item: Item) -> int:
        return min(1 + nbytes(item) // SMALL, DEPTH - 1)

    def make() -> None:
        try:
            needed = 1
            while all(room.acquire() for _ in range(needed)) and not stopped.is_set():
                ready.put(item := next(items))
                needed = size(item)
                del item
        except BaseException as error:
            ready.put(error)

    # A daemon, because it may be waiting on a pipe that never closes.
    thread = threading.Thread(target=make, daemon=True)
    thread.start()
    try:
        while not isinstance(item := _next(ready), StopIteration):
            if isinstance(item, BaseException):
                raise item
            yield item
            room.release(size(item))
    finally:
        stopped.set()
        room.release(DEPTH)
        thread.join(2)


def _next(ready: queue.SimpleQueue[Any]) -> Any:
    # Polars' own handler of Ctrl-C restarts an endless wait before Python can raise.
    while True:
        with suppress(queue.Empty):
            return ready.get(timeout=0.2)
