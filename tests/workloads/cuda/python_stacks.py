"""Launches kernels on the stand-in from many kinds of Python code, with CPython 3.9 or later and no package.

Each kernel is named after the lines on the stack as Python itself sees them. Usage: python_stacks.py stacks|loop|profiled
"""

import ctypes
import sys
import threading
import time
import traceback

cuda = ctypes.CDLL("./liblauncher.so")


def stack():
    frames = traceback.extract_stack()[:-1]
    return " ".join(f"{frame.name}:{frame.lineno}" for frame in frames if frame.filename == __file__).encode()


def größe_大(depth):
    if depth:
        return größe_大(depth - 1)
    return cuda.launch(stack())


def numbers():
    for number in range(3):
        cuda.launch(stack())
        yield number


class Model:
    def __call__(self):
        try:
            raise ValueError
        except ValueError:
            cuda.launch(stack())
        return [cuda.launch(stack()) for _ in numbers()]


def stacks():
    # The interpreter rewrites the instructions of code that has run often.
    for _ in range(70):
        Model()()
    größe_大(40)
    sorted([1], key=lambda _: cuda.launch(stack()))
    thread = threading.Thread(target=größe_大, args=[1])
    thread.start()
    thread.join()
    # Code that is freed leaves its address to the next. These lines lie too far apart for one step of a line table.
    for blank_lines in (0, 200, 70000):
        exec(compile("pass" + "\n" * (blank_lines + 1) + "cuda.launch(stack())", __file__, "exec"))


def load_batch():
    time.sleep(0.03)  # sleep


def loop(profiled_steps):
    for name in (b"fill", b"upload"):
        cuda.launch(name)
    for step in range(9):
        if profiled_steps and step == profiled_steps.start:
            cuda.cuProfilerStart()
        if profiled_steps and step == profiled_steps.stop:
            cuda.cuProfilerStop()
        load_batch()
        for name in (b"embed", b"gemm", b"gemm", b"loss"):
            cuda.launch(name)
        cuda.cuStreamSynchronize(None)


cuda.cuInit(0)
if sys.argv[1] == "stacks":
    stacks()
else:
    loop(range(4, 6) if sys.argv[1] == "profiled" else None)
cuda.cuStreamSynchronize(None)
