"""The MLP's peer: the same network, batches and schedule in PyTorch, with its fused AdamW and no data loader."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from market import Market, Rows, mean_growth
from timing import Work, n_cores
from walks import peer_walk

import jaxkelly as jk


class Network(NamedTuple):
    """The settings that both sides share."""

    n_steps: int = 1000
    batch_size: int | None = 256
    width: int = 64

    def growth(self) -> "jk.Learner":
        return jk.MLP(hidden=(self.width,), n_steps=self.n_steps, batch_size=self.batch_size)


def train(settings: Network, features: Rows, returns: Rows) -> Any:
    """A function from features to weights."""
    import torch

    torch.manual_seed(0)
    inputs, labels = (torch.as_tensor(table, dtype=torch.float32) for table in (features, returns))
    mean, scale = inputs.mean(0), inputs.std(0)
    inputs = ((inputs - mean) / scale).clamp(-5, 5)
    first, last = torch.nn.Linear(inputs.shape[1], settings.width), torch.nn.Linear(settings.width, labels.shape[1])
    for parameter in last.parameters():
        torch.nn.init.zeros_(parameter)
    network = torch.nn.Sequential(first, torch.nn.ReLU(), last, torch.nn.Softmax(1))
    optimiser = torch.optim.AdamW(network.parameters(), 3e-3, weight_decay=0.01, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, settings.n_steps)
    for _ in range(settings.n_steps):
        rows = torch.randint(len(inputs), (settings.batch_size,)) if settings.batch_size else ...
        optimiser.zero_grad()
        (-torch.log1p((network(inputs[rows]) * labels[rows]).sum(1)).mean()).backward()
        optimiser.step()
        schedule.step()

    @torch.inference_mode()
    def predict(features: Rows) -> Rows:
        rows = torch.as_tensor(features, dtype=torch.float32)
        return network(((rows - mean) / scale).clamp_(-5, 5)).numpy()

    return predict


def torch_fit(settings: Network, market: Market) -> Work:
    import torch

    torch.set_num_threads(n_cores())
    features, returns = market.window()
    train(settings._replace(n_steps=1), features, returns)  # The optimiser imports much on first use.
    return Work(lambda: train(settings, features, returns), lambda predict: mean_growth(predict(features), returns))


def torch_predict(settings: Network, n_rows: int, market: Market) -> Work:
    predict, rows = torch_fit(settings, market).run(), market.many_rows(n_rows)
    return Work(lambda: predict(rows), lambda weights: np.sum(weights) / n_rows)


def torch_walk(settings: Network, n_members: int, refit_every: int, market: Market) -> Work:
    return peer_walk(partial(_committee, settings), partial(_committee, Network(1)), n_members, refit_every, market)


def _committee(settings: Network, features: Rows, returns: Rows, left_out: list[int]) -> Callable[[Rows], Rows]:
    import torch

    torch.set_num_threads(1)
    members = [train(settings, np.delete(features, row, 0), np.delete(returns, row, 0)) for row in left_out]
    return lambda rows: np.mean([member(rows) for member in members], axis=0)
