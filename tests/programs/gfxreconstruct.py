"""Counts what a program executed, from a GFXReconstruct capture."""

import json
import re
import subprocess
from collections import Counter, defaultdict

ERG = re.compile(r"vkCmd(Draw|Dispatch|Clear|Fill|Copy(?!Query)|Blit|Resolve|UpdateBuffer|TraceRays|BuildAcceleration)")
# The suffix of an extension that has become core.
PROMOTED = re.compile(r"(?:(?<=2)|(?<=IndirectCount)|(?<=DispatchBase))(KHR|AMD)$")


def calls(capture):
    lines = capture.with_suffix(".jsonl")
    subprocess.run(["gfxrecon-convert", "--output", lines, capture], check=True, capture_output=True)
    with lines.open(errors="replace") as file:
        for line in file:
            if call := json.loads(line, strict=False).get("vkFunc"):
                yield PROMOTED.sub("", call["name"]), call["args"]


def executed(capture):
    """How often each command ran. The capture lists a command once, however often its buffer is submitted."""
    recorded = defaultdict(Counter)
    counts = Counter()
    for name, args in calls(capture):
        if name == "vkBeginCommandBuffer":
            recorded[args["commandBuffer"]] = Counter()
        elif name == "vkCmdExecuteCommands":
            for secondary in args["pCommandBuffers"]:
                recorded[args["commandBuffer"]] += recorded[secondary]
        elif name.startswith("vkCmd"):
            recorded[args["commandBuffer"]][name] += 1
        else:
            counts[name] += 1
        if name in ("vkQueueSubmit", "vkQueueSubmit2"):
            for batch in args["pSubmits"] or []:
                infos = batch.get("pCommandBufferInfos") or []
                for buffer in batch.get("pCommandBuffers") or [info["commandBuffer"] for info in infos]:
                    counts += recorded[buffer]
    return counts


def ergs(counts):
    return {name: count for name, count in counts.items() if ERG.match(name)}
