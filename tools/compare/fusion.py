"""Two ways to join sensors, other than stacking them as channels."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from ..networks import BearingCNN, Classifier


class Averaged(nn.Module):
    """The mean of the probabilities of one trained network for each sensor."""

    def __init__(self, networks: Sequence[nn.Module]) -> None:
        super().__init__()
        self.networks = nn.ModuleList(networks)

    def forward(self, x: Tensor) -> Tensor:
        first, *others = (network(x[:, i : i + 1]).softmax(1) for i, network in enumerate(self.networks))
        return sum(others, first) / len(self.networks)


class SensorAttention(nn.Module):
    """Each sensor has its own convolutions. Their features are added with weights that suit the window."""

    def __init__(self, branches: Sequence[nn.Module], width: int) -> None:
        super().__init__()
        self.branches = nn.ModuleList(branches)
        self.score = nn.Sequential(nn.Linear(width, 32), nn.Tanh(), nn.Linear(32, 1))

    def forward(self, x: Tensor) -> Tensor:
        features = [branch(x[:, i : i + 1]) for i, branch in enumerate(self.branches)]
        weights = torch.cat([self.score(own) for own in features], dim=1).softmax(1)
        first, *others = (own * weights[:, i : i + 1] for i, own in enumerate(features))
        return sum(others, first)


class Attended(Classifier):
    def __init__(self, channels: int = 3, classes: int = 10, length: int = 1024) -> None:
        super().__init__()
        networks = [BearingCNN(1, classes, length) for _ in range(channels)]
        self.features = SensorAttention([network.features for network in networks], width=128)
        self.classifier = networks[0].classifier
