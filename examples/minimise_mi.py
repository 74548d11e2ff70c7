"""Remove an attribute from a representation, by minimising their MI with CLUB.

The code must reconstruct the inputs, which mix three factors. The first is the attribute.
"""

import torch

import mibench
from mibench.losses import CLUB

torch.manual_seed(0)
mixing = torch.randn(3, 8)


def leaked_bits(penalty: float) -> float:
    encoder, decoder, club = torch.nn.Linear(8, 2), torch.nn.Linear(2, 8), CLUB(2, 1, width=16)
    optimizer = torch.optim.Adam([*encoder.parameters(), *decoder.parameters()], 0.01)
    for _ in range(400):
        factors = torch.randn(128, 3)
        inputs, attribute = factors @ mixing, factors[:, 0]
        codes = encoder(inputs)
        for _ in range(3):
            club.fit_step(codes, attribute)
        loss = (decoder(codes) - inputs).square().mean() + penalty * club(codes, attribute)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    factors = torch.randn(2000, 3)
    return mibench.estimate(encoder(factors @ mixing), factors[:, 0], "ksg").bits


print(f"Bits about the attribute, without the penalty: {leaked_bits(0):z.2f}")
print(f"With it: {leaked_bits(3):z.2f}")
