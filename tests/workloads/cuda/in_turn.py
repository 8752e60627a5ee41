"""Runs a Python script while no other that was started in this way runs. Their slow imports still overlap.

Usage: in_turn.py COUNT SCRIPT [ARG...]. It waits until COUNT scripts have been started in the current folder.
"""

import fcntl
import os
import runpy
import sys
import time
from pathlib import Path

import torch
from transformers import GPT2LMHeadModel, LlamaForCausalLM  # noqa: F401

torch.cuda.init()
Path(f"ready-{os.getpid()}").touch()
while len(list(Path().glob("ready-*"))) < int(sys.argv[1]):
    time.sleep(0.5)
# The lock lasts until the process has ended, so that its end disturbs no other.
fcntl.flock(os.open("turn", os.O_CREAT | os.O_WRONLY), fcntl.LOCK_EX)
sys.argv = sys.argv[2:]
runpy.run_path(sys.argv[0], run_name="__main__")
