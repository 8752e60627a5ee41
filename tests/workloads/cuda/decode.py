"""Decodes token by token with a small Llama that has random weights. It prints a token's time and the text as JSON.

Usage: decode.py PROMPTS [--profile]
"""

import contextlib
import json
import statistics
import sys
import time

import torch
from transformers import LlamaConfig, LlamaForCausalLM

TOKENS = 40

torch.manual_seed(0)
config = LlamaConfig(hidden_size=512, intermediate_size=1408, num_hidden_layers=8, num_attention_heads=8)
model = LlamaForCausalLM(config).to("cuda", torch.bfloat16).eval()

token_ms = []
with torch.profiler.profile() if "--profile" in sys.argv else contextlib.nullcontext():
    for _ in range(int(sys.argv[1])):
        prompt = torch.randint(config.vocab_size, (1, 16), device="cuda")
        start = time.perf_counter()
        text = model.generate(prompt, min_new_tokens=TOKENS, max_new_tokens=TOKENS, do_sample=False)  # generate
        token_ms.append((time.perf_counter() - start) * 1000 / TOKENS)
print(json.dumps({"step_ms": statistics.median(token_ms), "text": text.tolist()}))
