"""Train a small convolutional network on digits, and explain it by its own embedding."""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split

import bordercase as bc

torch.manual_seed(0)
digits = load_digits()
images = (torch.tensor(digits.images, dtype=torch.float32)[:, None] - 4.9) / 6.0
train, test = random_split(TensorDataset(images, torch.tensor(digits.target)), [0.75, 0.25])
loader = DataLoader(train, batch_size=64, shuffle=True, drop_last=True)

model = nn.Sequential(nn.Conv2d(1, 16, 3), nn.ReLU(), nn.Flatten())
model.add_module("embedding", nn.Sequential(nn.Linear(16 * 6 * 6, 32), nn.ReLU()))
model.add_module("head", nn.Linear(32, 10))
optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
for _ in range(8):
    for batch, labels in loader:
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(batch), labels).backward()
        optimizer.step()

# The images and the labels come from the data set.
tree = bc.build_tree(
    bc.Predictions.from_model(model, loader, features="embedding"), space="features"
)
explained = tree.explain(bc.Predictions.from_model(model, test, features="embedding"))
explained.write_html("digits.html")
print(explained.sentence)
print(f"As a check, the tree agrees with the model on {explained.fidelity:.1%}.")
