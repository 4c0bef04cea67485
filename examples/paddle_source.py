"""Build a Paddle custom op from its sources, with no Paddle, and train through it in torch."""

from pathlib import Path

import torch

import opframe

FOLDER = Path(__file__).with_name("paddle_op")


def main() -> None:
    gpu = torch.cuda.is_available()
    sources = ["soft_clip.cc", "soft_clip.cu"] if gpu else ["soft_clip.cc"]
    print("Loaded", opframe.load_paddle_ops([FOLDER / name for name in sources]))

    x = torch.linspace(-4, 4, 5, device="cuda" if gpu else "cpu", requires_grad=True)
    y = opframe.run("soft_clip", x, limit=2.0)
    y.sum().backward()
    torch.testing.assert_close(y, 2 * torch.tanh(x / 2))
    torch.testing.assert_close(x.grad, 1 - torch.tanh(x / 2) ** 2)
    print("Result", y.tolist(), "\nGradient", x.grad.tolist())


if __name__ == "__main__":
    main()
