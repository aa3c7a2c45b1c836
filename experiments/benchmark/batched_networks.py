"""The MLP's peer on a GPU: all refits of a walk-forward as one batched PyTorch model, with each step a CUDA graph."""

import math

import numpy as np
import torch
from market import HORIZON, Market, Rows
from networks import Network

_WARM_UP_STEPS = 3


def run_batched_walk_forward(settings: Network, market: Market, refit_rows: range, device: str) -> Rows:
    """Train one network for each of `refit_rows`, and return its weights on that row, as refits x assets."""
    torch.manual_seed(0)
    features, labels = (
        torch.as_tensor(table, dtype=torch.float32, device=device) for table in (market.features, market.window()[1])
    )
    decision_rows = torch.as_tensor(np.array(refit_rows), device=device)
    row_counts, refit_count = decision_rows[:, None] + 1 - HORIZON, len(refit_rows)
    shares = (torch.arange(len(features), device=device) < row_counts) / row_counts
    mean = shares @ features
    scale = (shares @ features**2 - mean**2).sqrt()
    inputs = ((features - mean[:, None]) / scale[:, None]).clamp_(-5, 5).flatten(0, 1)
    offsets = len(features) * torch.arange(refit_count, device=device)[:, None]

    feature_count, width, asset_count = features.shape[1], settings.width, labels.shape[1]
    shapes = (feature_count, width), (1, width), (width, asset_count), (1, asset_count)
    parameters = [torch.zeros(refit_count, *shape, device=device, requires_grad=True) for shape in shapes]
    for parameter in parameters[:2]:
        torch.nn.init.uniform_(parameter, -(feature_count**-0.5), feature_count**-0.5)
    learning_rate, step = torch.tensor(3e-3, device=device), torch.zeros((), device=device)
    is_cuda = device == "cuda"
    optimizer = torch.optim.AdamW(parameters, learning_rate, weight_decay=0.01, fused=True, capturable=is_cuda)

    def compute_weights(rows: torch.Tensor) -> torch.Tensor:
        batch = torch.nn.functional.embedding(offsets + rows, inputs)
        hidden = torch.baddbmm(parameters[1], batch, parameters[0]).relu_()
        return torch.baddbmm(parameters[3], hidden, parameters[2]).softmax(2)

    def run_step() -> None:
        rows = (torch.rand(refit_count, settings.batch_size, device=device) * row_counts).long()
        rows = torch.minimum(rows, row_counts - 1)
        optimizer.zero_grad()
        (-torch.log1p((compute_weights(rows) * labels[rows]).sum(2)).sum() / settings.batch_size).backward()
        optimizer.step()
        learning_rate.copy_(1.5e-3 * (1 + torch.cos(step.add_(1) * (math.pi / settings.n_steps))))

    replay_step = run_step
    side_stream = torch.cuda.Stream() if is_cuda else None  # Capture requires a warm-up on another stream.
    if is_cuda:
        side_stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side_stream):
        for _ in range(_WARM_UP_STEPS):
            run_step()
    if is_cuda:
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            run_step()
        replay_step = graph.replay
    for _ in range(settings.n_steps - _WARM_UP_STEPS):
        replay_step()
    with torch.inference_mode():
        return compute_weights(decision_rows[:, None])[:, 0].cpu().numpy()
