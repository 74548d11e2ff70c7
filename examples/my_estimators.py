"""An estimator, a bound and a critic of one's own. `sweep.toml` runs them beside the built-ins."""

import numpy as np
import torch
from scipy.stats import norm, rankdata

import mibench


@mibench.register_estimator
def copula(x: np.ndarray, y: np.ndarray, ridge: float = 1e-6) -> float:
    """The Gaussian MI of the columns' normal scores, in nats."""

    def log_det(columns: np.ndarray) -> float:
        scores = norm.ppf(rankdata(columns, axis=0) / (len(columns) + 1))
        covariance = scores.T @ scores / len(scores) + ridge * np.eye(columns.shape[1])
        return np.linalg.slogdet(covariance)[1]

    return (log_det(x) + log_det(y) - log_det(np.hstack([x, y]))) / 2


@mibench.register_bound(lower_bound=True)
def two_way(scores: torch.Tensor) -> torch.Tensor:
    """The mean of InfoNCE from x to y and from y to x."""
    both = scores.log_softmax(dim=0) + scores.log_softmax(dim=1)
    return both.diagonal().mean() / 2 + np.log(len(scores))


@mibench.register_critic
class Distance(torch.nn.Module):
    """Minus the squared distance between linear embeddings."""

    def __init__(self, x_dim: int, y_dim: int, embedding: int) -> None:
        super().__init__()
        self.g, self.h = torch.nn.Linear(x_dim, embedding), torch.nn.Linear(y_dim, embedding)

    def forward(self, x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
        return -(self.g(x)[:, None] - self.h(y)).square().mean(dim=2)
