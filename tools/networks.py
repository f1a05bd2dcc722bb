"""The four networks, as ordinary PyTorch modules: (N, channels, length) -> (N, classes) logits.

Each is `classifier(features(x))`, and `features` ends in one flat vector a window.
"""

import torch
from torch import Tensor, nn


def _conv_bn_relu(inputs: int, outputs: int, kernel: int, stride: int, padding: int) -> list[nn.Module]:
    return [nn.Conv1d(inputs, outputs, kernel, stride, padding), nn.BatchNorm1d(outputs), nn.ReLU()]


def _conv_tanh_bn(inputs: int, outputs: int, kernel: int, stride: int, padding: int) -> list[nn.Module]:
    return [nn.Conv1d(inputs, outputs, kernel, stride, padding), nn.Tanh(), nn.BatchNorm1d(outputs)]


def _width(features: nn.Module, channels: int, length: int) -> int:
    """How many numbers `features` makes of one window."""
    with torch.no_grad():
        width = features.eval()(torch.zeros(1, channels, length)).shape[1]
    features.train()
    return width


class Classifier(nn.Module):
    features: nn.Module
    classifier: nn.Module

    def forward(self, x: Tensor) -> Tensor:
        return self.classifier(self.features(x))


class BearingCNN(Classifier):
    """Three wide, strided convolutions and a global average: 212,330 parameters with three channels."""

    def __init__(self, channels: int = 3, classes: int = 10, length: int = 1024) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *_conv_bn_relu(channels, 32, 64, 8, 28),
            nn.MaxPool1d(2),
            *_conv_bn_relu(32, 64, 32, 4, 14),
            nn.MaxPool1d(2),
            *_conv_bn_relu(64, 128, 16, 2, 7),
            nn.AdaptiveAvgPool1d(1),
            nn.Flatten(),
        )
        width = _width(self.features, channels, length)
        self.classifier = nn.Sequential(
            nn.Dropout(0.5), nn.Linear(width, 64), nn.ReLU(), nn.Linear(64, classes)
        )


class WDCNN(Classifier):
    """One wide first kernel, then four convolutions of three taps."""

    def __init__(self, channels: int = 1, classes: int = 10, length: int = 2048) -> None:
        super().__init__()
        layers = [*_conv_bn_relu(channels, 16, 64, 16, 24), nn.MaxPool1d(2)]
        for inputs, outputs, padding in (16, 32, 1), (32, 64, 1), (64, 64, 1), (64, 64, 0):
            layers += [*_conv_bn_relu(inputs, outputs, 3, 1, padding), nn.MaxPool1d(2)]
        self.features = nn.Sequential(*layers, nn.Flatten())
        width = _width(self.features, channels, length)
        self.classifier = nn.Sequential(
            nn.Linear(width, 100), nn.BatchNorm1d(100), nn.ReLU(), nn.Linear(100, classes)
        )


class PlainCNN(Classifier):
    """Five unpadded convolutions with tanh, and one Linear. The activation is a guess at the original's."""

    def __init__(self, channels: int = 1, classes: int = 10, length: int = 1000) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        inputs = channels
        for outputs, kernel in (128, 16), (64, 8), (32, 4), (16, 4), (8, 4):
            layers += [nn.Conv1d(inputs, outputs, kernel), nn.Tanh(), nn.MaxPool1d(2)]
            inputs = outputs
        self.features = nn.Sequential(*layers, nn.Flatten())
        self.classifier = nn.Linear(_width(self.features, channels, length), classes)


class MultiScale(nn.Module):
    """Parallel convolutions with different kernel sizes, joined along the channels."""

    def __init__(self, inputs: int, outputs: int, kernels: tuple[int, ...]) -> None:
        super().__init__()
        self.branches = nn.ModuleList(nn.Conv1d(inputs, outputs, k, padding=k // 2) for k in kernels)

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], dim=1)


class CBAM(nn.Module):
    """Convolutional block attention: weigh the channels, then the positions."""

    def __init__(self, channels: int, reduction: int = 4, kernel: int = 7) -> None:
        super().__init__()
        hidden = channels // reduction
        self.channel = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels))
        self.spatial = nn.Conv1d(2, 1, kernel, padding=kernel // 2)

    def forward(self, x: Tensor) -> Tensor:
        x = x * torch.sigmoid(self.channel(x.mean(2)) + self.channel(x.amax(2))).unsqueeze(2)
        summary = torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], dim=1)
        return x * torch.sigmoid(self.spatial(summary))


class MSCNN(Classifier):
    """A multi-scale CNN with attention. The branch and fusion sizes are this project's choice."""

    def __init__(self, channels: int = 1, classes: int = 10, length: int = 1000) -> None:
        super().__init__()
        self.features = nn.Sequential(
            *_conv_tanh_bn(channels, 64, 5, 2, 0),
            MultiScale(64, 24, kernels=(1, 3, 5, 7)),
            nn.Tanh(),
            nn.BatchNorm1d(96),
            *_conv_tanh_bn(96, 32, 4, 4, 0),
            nn.MaxPool1d(8),
            CBAM(32),
            nn.Flatten(),
        )
        width = _width(self.features, channels, length)
        self.classifier = nn.Sequential(
            nn.Linear(width, 3 * classes), nn.Tanh(), nn.Dropout(0.2), nn.Linear(3 * classes, classes)
        )


NETWORKS: dict[str, type[Classifier]] = {
    network.__name__: network for network in (BearingCNN, WDCNN, PlainCNN, MSCNN)
}
