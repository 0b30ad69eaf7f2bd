"""Fails a device assert in PyTorch, after many launches."""

import torch

cells: torch.Tensor = torch.zeros(32, device="cuda")
for turn in range(20000):
    cells += 1
print(cells[torch.tensor([99], device="cuda")].item())
