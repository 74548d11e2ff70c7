"""A learner of one's own, on a stream and on a fixed sample, in two parallel workers.

python examples/my_learner.py
"""

import torch

import mibench


@mibench.register_learner
class Regression(torch.nn.Module):
    """The entropy of y less that of its residuals from a linear regression on x."""

    def __init__(self, x_dim: int, y_dim: int, learning_rate: float = 0.02) -> None:
        super().__init__()
        self.predict = torch.nn.Linear(x_dim, y_dim)

    def loss(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return (y - self.predict(x)).square().mean()

    def nats(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return (y.std(dim=0) / (y - self.predict(x)).std(dim=0)).log().sum()


if __name__ == "__main__":
    grid = {"tasks": "gaussian:dim=2,bits=1/3", "estimators": "regression"}
    for name, size in {"steps": 600, "samples": 4000}.items():
        results = mibench.sweep({**grid, name: size, "seeds": 2}, "results/learner", jobs=2)
        print(results[["protocol", "truth_bits", "estimate_bits"]].to_csv(index=False))
