"""Train a LeNet on a folder in the MNIST format, and save its outputs for the benchmarks.

Usage: python -m benchmarks.lenet FOLDER OUT/NAME [--epochs 10]

Writes OUT/NAME_train.npz and OUT/NAME_test.npz. Needs PyTorch, which bordercase itself does not.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn

from benchmarks.idx import read_split

BATCH = 128


def lenet(classes: int) -> nn.Sequential:
    """For images of 28 x 28. All but the last layer give the 84 features."""
    return nn.Sequential(
        *(nn.Conv2d(1, 6, 5, padding=2), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(6, 16, 5), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()),
        *(nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU()),
        nn.Linear(84, classes),
    )


def as_input(images: np.ndarray) -> torch.Tensor:
    return torch.tensor(images)[:, None] / 255


def train(images: np.ndarray, labels: np.ndarray, epochs: int) -> nn.Sequential:
    inputs, targets = as_input(images), torch.tensor(labels).long()
    model = lenet(int(labels.max()) + 1)
    optimiser = torch.optim.Adam(model.parameters())
    steps = epochs * -(-len(inputs) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
    for epoch in range(epochs):
        for batch in torch.randperm(len(inputs)).split(BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(model(inputs[batch]), targets[batch]).backward()
            optimiser.step()
            schedule.step()
        print(f"Epoch {epoch + 1} of {epochs}", flush=True)
    return model.eval()


@torch.no_grad()
def save(model: nn.Sequential, images: np.ndarray, labels: np.ndarray, path: Path) -> None:
    features = torch.cat([model[:-1](batch) for batch in as_input(images).split(1024)])
    scores = model[-1](features).numpy()
    np.savez_compressed(
        path, scores=scores, labels=labels, features=features.half().numpy(), images=images
    )
    print(f"Wrote {path}: {np.mean(scores.argmax(axis=1) != labels):.2%} wrong")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("name", type=Path)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.name.parent.mkdir(parents=True, exist_ok=True)
    torch.manual_seed(arguments.seed)
    splits = {
        "train": read_split(arguments.folder, "train"),
        "test": read_split(arguments.folder, "t10k"),
    }
    model = train(*splits["train"], arguments.epochs)
    for part, split in splits.items():
        save(model, *split, Path(f"{arguments.name}_{part}.npz"))


if __name__ == "__main__":
    main()
