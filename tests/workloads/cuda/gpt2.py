"""Trains a four-layer GPT-2 on random tokens, as a plain script would. Nothing in it marks steps or ranges.

It prints the median time of a step, the last loss and the peak of memory as JSON.
"""

import argparse
import contextlib
import json
import os
import statistics
import time

import torch
from transformers import GPT2Config, GPT2LMHeadModel

parser = argparse.ArgumentParser()
parser.add_argument("--vocabulary", type=int, default=50257)
parser.add_argument("--steps", type=int, default=30)
parser.add_argument("--accumulate", type=int, default=1, help="batches in each step")
parser.add_argument("--compile", metavar="MODE")
parser.add_argument("--profile", action="store_true", help="run under torch.profiler, with stacks and shapes")
args = parser.parse_args()

torch.manual_seed(0)
model = GPT2LMHeadModel(GPT2Config(n_layer=4, vocab_size=args.vocabulary)).cuda()  # upload
if "RANK" in os.environ:
    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(model)
if args.compile:
    model = torch.compile(model, mode=args.compile)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)

step_ms = []
profiler = torch.profiler.profile(with_stack=True, record_shapes=True)
with profiler if args.profile else contextlib.nullcontext():
    for _ in range(args.steps):
        start = time.perf_counter()
        for _ in range(args.accumulate):
            tokens = torch.randint(50257, (8, 512), device="cuda")
            with torch.autocast("cuda", torch.bfloat16):
                loss = model(tokens, labels=tokens).loss  # forward
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        last_loss = loss.item()
        step_ms.append((time.perf_counter() - start) * 1000)

results = {"step_ms": statistics.median(step_ms), "loss": last_loss, "peak_bytes": torch.cuda.max_memory_allocated()}
if args.profile:
    operators = (event for event in profiler.key_averages() if event.key.startswith("aten::"))
    results["operator_ns"] = {event.key: event.self_device_time_total * 1000 for event in operators}
print(json.dumps(results))
