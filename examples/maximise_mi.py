"""Learn a representation without labels, by maximising the MI between two noisy views.

Both views share two hidden factors, under much stronger noise in other directions.
"""

import torch

from mibench.losses import InfoNCE

torch.manual_seed(0)
rotation = torch.linalg.qr(torch.randn(10, 10)).Q


def view(factors: torch.Tensor) -> torch.Tensor:
    rows = len(factors)
    return torch.cat([factors + 0.2 * torch.randn(rows, 2), 2 * torch.randn(rows, 8)], 1) @ rotation


encoder, bound = torch.nn.Linear(10, 2), InfoNCE(2, 2, width=32, hidden_layers=1)
optimizer = torch.optim.Adam([*encoder.parameters(), *bound.parameters()], 0.01)
for _ in range(400):
    factors = torch.randn(128, 2)
    nats = bound(encoder(view(factors)), encoder(view(factors)))
    optimizer.zero_grad()
    (-nats).backward()
    optimizer.step()

factors = torch.randn(2000, 2)
codes = encoder(view(factors)).detach()
codes -= codes.mean(0)
errors = factors - codes @ torch.linalg.lstsq(codes, factors).solution
print(f"MI between the views' codes: {nats.item():.2f} nats")
print(f"Share of the factors' variance that the code explains: {1 - errors.var().item():.2f}")
