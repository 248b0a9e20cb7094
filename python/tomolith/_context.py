"""Contexts, which users never see: each thread has its own for each device."""

import os
import threading
import weakref
from collections.abc import Callable
from ctypes import byref, c_void_p
from dataclasses import dataclass
from typing import Any

from ._headers import text
from ._library import Handle, c
from ._view import HOST

Stream = tuple[int, Any]
OWN_STREAM: Stream = (0, None)


@dataclass(frozen=True)
class Device:
    """`name` is what device= takes. `memory` is in bytes, and `threads` are the host's."""

    name: str
    description: str
    memory: int
    threads: int


class Context(Handle):
    """Used only under `lock`, since a plan that one thread made may be applied by another."""

    def __init__(self, device: str, threads: int, memory: int = 0) -> None:
        super().__init__(c.tl_context_free)
        self.lock, self.depth, self.stream = threading.RLock(), 0, OWN_STREAM
        self.garbage: list[tuple[Callable[[c_void_p], None], c_void_p]] = []
        c.tl_context_create(
            c.tl_context_options(device=device.encode(), threads=threads, memory=memory), self.address
        )
        info = c.tl_device_info()
        c.tl_context_describe(self, info)
        self.info = Device(text(info.name), text(info.description), info.memory, info.threads)
        self.device = int(self.info.name[5:]) if self.info.name.startswith("cuda:") else HOST

    def use(self, stream: Stream) -> None:
        if stream[0] != self.stream[0]:
            c.tl_context_use_stream(self, stream[0])
            self.stream = stream

    def enter(self, stream: Stream) -> Stream:
        """Takes the lock for work on `stream`. Give the result to `leave`."""
        self.lock.acquire()
        outer = self.stream
        self.depth += 1  # first, or a garbage collection could change the stream
        try:
            self.use(stream)
        except BaseException:
            self.leave(outer)
            raise
        return outer

    def leave(self, outer: Stream) -> None:
        try:
            self.depth -= 1
            if self.depth:  # inside another call's progress function
                self.use(outer)
        finally:
            self.lock.release()
        if self.garbage:
            self.collect()

    def take_warnings(self) -> list[str]:
        sentences = []
        while sentence := c.tl_context_take_warning(self._as_parameter_):
            sentences.append(text(sentence))
        return sentences

    def collect(self) -> None:
        """Frees dead plans, or leaves them to the call that is using the context."""
        while self.garbage and self.lock.acquire(blocking=False):
            try:
                if self.depth:
                    return
                self.use(OWN_STREAM)  # the caller's may be gone
                while self.garbage:
                    free, pointer = self.garbage.pop()
                    free(pointer)
            finally:
                self.lock.release()

    def discard(self, free: Callable[[c_void_p], None], plan: c_void_p) -> None:
        """For the garbage collector, so it never waits."""
        if plan and not self.inherited:
            self.garbage.append((free, plan))
            self.collect()


class Plan:
    """Like a Handle, for an object that needs its context for as long as it lives."""

    def __init__(self, context: Context, free: Callable[[c_void_p], None]) -> None:
        self._as_parameter_ = c_void_p()
        self.context, self.address = context, byref(self._as_parameter_)
        # With __del__, the two could be collected in one cycle, and the context first.
        weakref.finalize(self, context.discard, free, self._as_parameter_).atexit = False


class _Contexts(threading.local):
    def __init__(self) -> None:
        self.by_key: dict[tuple[Any, int, int], Context] = {}


_contexts = _Contexts()


def _start_afresh() -> None:
    """A forked child cannot use its parent's GPU, nor a context that another thread had locked."""
    global _contexts
    _contexts = _Contexts()


os.register_at_fork(after_in_child=_start_afresh)


def context_for(device: Any, threads: int, memory: int = 0) -> Context:
    """`device` is a GPU's number, or a name such as "cpu", or an object that prints as one."""
    context = _contexts.by_key.get((device, threads, memory))
    if context is None:
        name = f"cuda:{device}" if isinstance(device, int) else str(device)
        context = _contexts.by_key[device, threads, memory] = Context(name, threads, memory)
    return context


def devices() -> list[Device]:
    """The GPUs, and then the CPU."""
    return [context_for(device, 0).info for device in (*range(c.tl_gpu_count()), "cpu")]
