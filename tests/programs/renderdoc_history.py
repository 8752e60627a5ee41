"""Prints RenderDoc's history of some pixels in each target of a capture, as JSON. It needs Debian's own Python.

Usage: renderdoc_history.py CAPTURE.rdc X,Y...
"""

import json
import sys

import renderdoc as rd


def draws(actions):
    for action in actions:
        if action.flags & rd.ActionFlags.Drawcall:
            yield action
        yield from draws(action.children)


def outcome(event):
    if event.Passed():
        return "passed"
    if event.shaderDiscarded:
        return "discarded"
    if event.stencilTestFailed:
        return "failed_stencil"
    return "failed_depth" if event.depthTestFailed else None


def main(path, *pixels):
    rd.InitialiseReplay(rd.GlobalEnvironment(), [])
    capture = rd.OpenCaptureFile()
    capture.OpenFile(path, "", None)
    status, replay = capture.OpenCapture(rd.ReplayOptions(), None)
    if not replay:
        sys.exit(str(status))
    all_draws = list(draws(replay.GetRootActions()))
    numbers = {action.eventId: number for number, action in enumerate(all_draws)}
    replay.SetFrameEvent(all_draws[-1].eventId, True)
    names = {resource.resourceId: resource.name for resource in replay.GetResources()}
    targets = {target for action in all_draws for target in action.outputs if target != rd.ResourceId.Null()}

    def history(target, pixel):
        x, y = map(int, pixel.split(","))
        events = replay.PixelHistory(target, x, y, rd.Subresource(0, 0, 0), rd.CompType.Typeless)
        return [
            {
                "draw": numbers[event.eventId],
                "outcome": outcome(event),
                "before": event.preMod.col.floatValue,
                "after": event.postMod.col.floatValue,
            }
            for event in events
            if event.eventId in numbers and outcome(event)
        ]

    print(json.dumps({names[target]: {pixel: history(target, pixel) for pixel in pixels} for target in targets}))
    replay.Shutdown()


main(*sys.argv[1:])
