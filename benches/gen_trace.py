#!/usr/bin/env python3
"""Write a Chrome trace JSON with exactly N GPU-like complete events.

Usage: gen_trace.py N OUT

Eight tracks, nested three deep (pass > draw > shader), 2,000 names.
The seed is fixed, so the same N always gives the same bytes.
"""
import itertools
import random
import sys
from collections.abc import Iterator

TRACKS = 8
# These are the numbers of different names, 2,000 in all.
PASSES = 100
DRAWS = 1400
SHADERS = 500
PASSES_PER_FRAME = 10


def event(track: int, name: str, start_ns: int, end_ns: int, args: str) -> str:
    return (f'{{"ph":"X","pid":1,"tid":{track + 1},"cat":"gpu","name":"{name}",'
            f'"ts":{start_ns / 1000:.3f},"dur":{(end_ns - start_ns) / 1000:.3f},'
            f'"args":{{{args}}}}}')


def events(rng: random.Random) -> Iterator[str]:
    """Yield events without end: one pass on each track in turn, parents first."""
    clock = [0] * TRACKS
    for pass_number in itertools.count():
        track = pass_number % TRACKS
        frame = pass_number // (TRACKS * PASSES_PER_FRAME)
        start = clock[track] + rng.randint(500, 5000)
        now = start + 100
        children = []
        for _ in range(rng.randint(4, 20)):
            draw = rng.randrange(DRAWS)
            shader = draw % SHADERS
            end = now + 500 + int(rng.lognormvariate(9, 0.8) * (1 + shader % 7))
            children.append(event(
                track, f"draw_{draw:04}", now, end,
                f'"frame":{frame},"shader":{shader},"vertices":{3 * rng.randint(1, 20000)}'))
            children.append(event(
                track, f"shader_{shader:03}", now + 100, end - 100,
                f'"warps":{rng.randint(1, 4096)},"stall_pct":{rng.randint(0, 90)}'))
            now = end + rng.randint(50, 400)
        clock[track] = now
        yield event(track, f"pass_{rng.randrange(PASSES):02}", start, now,
                    f'"frame":{frame},"draws":{len(children) // 2}')
        yield from children


def main() -> None:
    if len(sys.argv) != 3 or not sys.argv[1].isdecimal():
        sys.exit("usage: gen_trace.py N OUT")
    with open(sys.argv[2], "w", encoding="ascii", newline="\n") as out:
        out.write('{"traceEvents":[\n'
                  '{"ph":"M","pid":1,"name":"process_name","args":{"name":"GPU"}}')
        for track in range(TRACKS):
            out.write(f',\n{{"ph":"M","pid":1,"tid":{track + 1},"name":"thread_name",'
                      f'"args":{{"name":"Queue {track}"}}}}')
        for line in itertools.islice(events(random.Random(1)), int(sys.argv[1])):
            out.write(",\n" + line)
        out.write("\n]}\n")


if __name__ == "__main__":
    main()
