"""Fails a device assert in PyTorch, after many launches, of which some are cuBLAS's."""

import torch

cells: torch.Tensor = torch.zeros(32, device="cuda")
weights: torch.Tensor = torch.eye(32, device="cuda")
for turn in range(10000):
    cells += 1
    weights = weights @ weights
chosen = cells[torch.tensor([99], device="cuda")]  # the launch
print(chosen.item())
