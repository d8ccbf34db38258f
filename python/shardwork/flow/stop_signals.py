"""The signals that end a run after its present step."""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

# mpirun passes SIGUSR1 on and waits. After the other two it kills its ranks, ready or not.
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1)


@contextmanager
def noting_signals(on_first: Callable[[int], None]) -> Iterator[list[int]]:
    """Yields the list of those that have come.

    Python runs a handler only between steps, and a step may outlast the process. So a thread hears of the
    first signal through a pipe, and calls `on_first` at once.
    """
    noted: list[int] = []
    reading_end, writing_end = os.pipe()
    os.set_blocking(writing_end, False)

    def listen() -> None:
        while heard := os.read(reading_end, 1):
            if heard[0] in _STOP_SIGNALS:
                on_first(heard[0])
                return

    listener = threading.Thread(target=listen)
    listener.start()
    with ExitStack() as restore:
        restore.callback(os.close, reading_end)
        restore.callback(listener.join)
        restore.callback(os.close, writing_end)
        restore.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(writing_end, warn_on_full_buffer=False))
        for each in _STOP_SIGNALS:
            restore.callback(signal.signal, each, signal.signal(each, lambda number, _: noted.append(number)))
        yield noted
