"""A small training loop, which prints its time and its last loss. Usage: train.py [STEPS]"""

import sys

import torch
from stopwatch import timed_range


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.hidden, self.output = torch.nn.Linear(64, 128), torch.nn.Linear(128, 10)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.output(torch.relu(self.hidden(inputs)))


def train(net: Net, steps: int) -> float:
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    inputs, labels = torch.randn(32, 64, device="cuda"), torch.randint(10, (32,), device="cuda")
    for _ in timed_range(steps):
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(net(inputs), labels)
        loss.backward()
        optimizer.step()
    return loss.item()


torch.manual_seed(1)
print(f"result {train(Net().cuda(), int(sys.argv[1]) if sys.argv[1:] else 2000):.4f}")
