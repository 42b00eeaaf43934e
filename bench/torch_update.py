"""One update of the Nature network at batch 32 in PyTorch, with its batch already on the device."""

import copy
import time
from collections.abc import Callable
from typing import Any

import torch
from torch import nn


def _update_on(device: str, compiled: bool, layout: torch.memory_format) -> Callable[[], None]:
    convolutions = [nn.Conv2d(4, 32, 8, 4), nn.Conv2d(32, 64, 4, 2), nn.Conv2d(64, 64, 3, 1)]
    layers = [part for layer in convolutions for part in (layer, nn.ReLU())]
    online = nn.Sequential(
        *layers, nn.Flatten(), nn.Linear(3136, 512), nn.ReLU(), nn.Linear(512, 6)
    )
    target = copy.deepcopy(online.to(device, memory_format=layout)).requires_grad_(False)
    adam = torch.optim.Adam(online.parameters(), 1e-4, fused=True, capturable=device == "cuda")
    frames = torch.randint(256, (2, 32, 4, 84, 84), dtype=torch.uint8, device=device)
    states, next_states = (batch.contiguous(memory_format=layout) for batch in frames)
    actions, rewards = torch.randint(6, (32, 1), device=device), torch.rand(32, device=device)

    def loss() -> Any:
        goal = rewards + 0.99 * target(next_states / 255).amax(1)
        return nn.functional.huber_loss(online(states / 255).gather(1, actions)[:, 0], goal)

    compute = torch.compile(loss) if compiled else loss

    def update() -> None:
        adam.zero_grad()
        compute().backward()
        adam.step()

    return update


def _as_graph(update: Callable[[], None]) -> Any:
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            update()
    torch.cuda.current_stream().wait_stream(stream)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        update()
    return graph.replay


def updates_per_second(device: str, compiled: bool, count: int) -> float:
    """In float32, as ours is, and in the faster layout. On a GPU, compiled includes a graph."""
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    rates = []
    for layout in (torch.contiguous_format, torch.channels_last):
        update = _update_on(device, compiled, layout)
        rates.append(
            _rate(_as_graph(update) if compiled and device == "cuda" else update, device, count)
        )
    return max(rates)


def _rate(update: Callable[[], None], device: str, count: int) -> float:
    start = 0.0
    for repeats in (5, count):
        start = time.perf_counter()
        for _ in range(repeats):
            update()
        getattr(torch, device).synchronize()
    return count / (time.perf_counter() - start)
