"""Train a small torch model through `mode` and `add_n`.

    python examples/train_ensemble.py [--compile]

Five small networks each predict a staircase, rounded to whole steps. The model adds their majority
vote to the sum of their corrections. It runs on the GPU if there is one.
"""

import argparse

import torch
from torch import Tensor, nn

import opframe


class Ensemble(nn.Module):
    def __init__(self, members: int = 5, width: int = 32) -> None:
        super().__init__()
        self.members = nn.ModuleList(
            nn.Sequential(nn.Linear(1, width), nn.Tanh(), nn.Linear(width, 2))
            for _ in range(members)
        )

    def forward(self, x: Tensor) -> Tensor:
        guesses, corrections = torch.stack([member(x) for member in self.members]).unbind(-1)
        # Rounded on the way forward, and left as it is on the way back.
        votes = guesses.detach().round() + (guesses - guesses.detach())
        winner, _ = opframe.ops.mode(votes, axis=0)
        return opframe.ops.add_n([winner, *(0.02 * corrections)])


def train(steps: int, compiled: bool = False) -> list[float]:
    """The loss at each step."""
    torch.manual_seed(0)
    device = "cuda" if torch.cuda.is_available() else "cpu"
    x = torch.linspace(-2, 2, 256, device=device)[:, None]
    target = x[:, 0].round()
    model = Ensemble().to(device)
    predict = torch.compile(model, fullgraph=True) if compiled else model
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    losses = []
    for _ in range(steps):
        with opframe.deferred_checks():  # One wait for the GPU a step, not one for each check.
            loss = nn.functional.mse_loss(predict(x), target)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        losses.append(loss.item())
    return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--steps", type=int, default=300)
    parser.add_argument("--compile", action="store_true", help="run the model under torch.compile")
    options = parser.parse_args()
    losses = train(options.steps, options.compile)
    for step in sorted({*range(0, len(losses), 50), len(losses) - 1} - {-1}):
        print(f"step {step:4}  loss {losses[step]:.4f}")


if __name__ == "__main__":
    main()
