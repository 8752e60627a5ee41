"""Trains two models of one class against each other on the CPU. With launcher.c preloaded, each product launches a kernel."""

import ctypes

import torch
from torch import nn

cuda = ctypes.CDLL("./liblauncher.so")
cuda.cuInit(0)
torch.set_num_threads(1)
generator = nn.Sequential(nn.Linear(48, 56))
critic = nn.Sequential(nn.Linear(56, 40))
generator_optimizer = torch.optim.SGD(generator.parameters(), lr=0.01)
critic_optimizer = torch.optim.SGD(critic.parameters(), lr=0.01)
for _ in range(20):
    fake = generator(torch.randn(64, 48))
    (critic(fake.detach()).mean() - critic(torch.randn(64, 56)).mean()).backward()
    critic_optimizer.step()
    critic(fake).mean().backward()
    generator_optimizer.step()
cuda.cuStreamSynchronize(None)
