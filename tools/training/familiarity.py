"""Calibrating the "unfamiliar signal" check, for the networks trained here and for any other module."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, pad

from minicnn.errors import MinicnnError
from minicnn.graph import Array
from minicnn.metadata import Familiarity

from . import disturbances

DIMENSIONS = 16
RADIUS = 16.0  # squared, of a neighbourhood while it is being learned
LOUDEST = 30.0  # stranger, in multiples of the usual level
STRANGERS = 4000
SPREAD_DIMENSIONS = 64
SPREAD_WEIGHT = 0.25  # what the most unusual familiar windows add to their distance, as a share of RADIUS


class Neighbourhoods(nn.Module):
    """A ball for each class in a projection of the features. Strangers belong outside all of them."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.projection = nn.Linear(features, DIMENSIONS, bias=False)
        self.centres = nn.Parameter(0.7 * torch.randn(classes, DIMENSIONS))

    def loss(self, features: Tensor, labels: Tensor) -> Tensor:
        """Features beyond the labels are strangers': one more class, at a constant distance."""
        distances = (self.projection(features)[:, None] - self.centres).square().sum(2)
        targets = pad(labels, (0, len(features) - len(labels)), value=len(self.centres))
        return cross_entropy(-0.5 * pad(distances, (0, 1), value=RADIUS), targets)


def calibrate(module: nn.Module, layer: str, windows: Any, labels: Any, seed: int = 0) -> Familiarity:
    """The check for a trained module, to pass to `minicnn.export(..., familiarity=...)`.

    `layer` names the submodule whose output is the features: the last pooling is a good choice.
    `windows` (N, channels, length) are normalised as the module takes them, and should show all that
    is to count as familiar. A fifth of them are kept aside to set the threshold.
    """
    windows, labels = np.asarray(windows, np.float32), np.asarray(labels)
    if windows.ndim != 3 or len(windows) < 100 or not np.isfinite(windows).all():
        raise MinicnnError(f"calibration needs 100 or more finite windows (N, C, L), not {windows.shape}")
    if labels.shape != (len(windows),):
        raise MinicnnError(f"calibration needs one label for each of the {len(windows)} windows")
    if layer not in dict(module.named_modules()):
        names = ", ".join(name for name, _ in module.named_modules() if name)
        raise MinicnnError(f"the module has no layer {layer!r}; it has {names}")
    random = np.random.default_rng(seed)
    level = windows.std(-1).mean(0)[:, None]
    unknown = (
        level * disturbances.strangers((100, *windows.shape[1:]), LOUDEST, random)
        for _ in range(STRANGERS // 100)
    )
    strangers = features_of(module, layer, unknown)
    features = features_of(module, layer, [windows])
    classes = torch.from_numpy(np.unique(labels, return_inverse=True)[1])
    aside = torch.from_numpy(random.permutation(len(windows)) % 5 == 0)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        fresh = Neighbourhoods(features.shape[1], int(classes.max()) + 1)
        return settle(layer, fresh, features[~aside], classes[~aside], strangers, *[features[aside]] * 2)


def settle(
    layer: str,
    neighbourhoods: Neighbourhoods,
    features: Tensor,
    labels: Tensor,
    strangers: Tensor,
    clean: Tensor,
    disturbed: Tensor,
) -> Familiarity:
    """Fit the neighbourhoods to frozen features; set the threshold on held-out `clean` and `disturbed`."""
    aside = torch.arange(len(strangers)) % 3 == 0
    _refine(neighbourhoods, features, labels, strangers[~aside])
    spread, means = _spread(features, labels, len(neighbourhoods.centres))
    projection = torch.cat([neighbourhoods.projection.weight.detach(), spread])
    centres = torch.cat([neighbourhoods.centres.detach(), means], 1)

    def distance(features: Tensor, quantile: float) -> float:
        return float(torch.cdist(features @ projection.T, centres).amin(1).square().quantile(quantile))

    # Halfway between the two if there is room. If not, strangers count before disturbed windows,
    # and clean windows before both: a healthy machine may well sound like white noise.
    near_stranger, far_disturbed = distance(strangers[aside], 0.002), distance(disturbed, 0.998)
    threshold = max(min(near_stranger, (near_stranger * far_disturbed) ** 0.5), 1.1 * distance(clean, 0.999))
    return Familiarity(layer, projection.numpy(), centres.numpy(), threshold)


def features_of(module: nn.Module, layer: str, batches: Iterable[Array]) -> Tensor:
    """The flattened output of one submodule, in eval mode. The module is left as it was."""
    found: list[Tensor] = []
    modes = {child: child.training for child in module.modules()}
    parameter = next(module.parameters())
    hook = module.get_submodule(layer).register_forward_hook(
        lambda _, __, output: found.append(output.flatten(1).to("cpu", torch.float32, copy=True))
    )
    try:
        with torch.no_grad():
            for x in (part for batch in batches for part in torch.from_numpy(batch).split(64)):
                before = len(found)
                module.eval()(x.to(parameter))
                if len(found) != before + 1:
                    raise MinicnnError(f"layer {layer!r} must run exactly once in a forward pass")
    finally:
        hook.remove()
        for child, mode in modes.items():
            child.training = mode
    return torch.cat(found)


def _refine(neighbourhoods: Neighbourhoods, features: Tensor, labels: Tensor, strangers: Tensor) -> None:
    """With the network frozen a step is cheap, so this sees far more strangers than training did."""
    optimiser = torch.optim.Adam(neighbourhoods.parameters(), 1e-2, weight_decay=1e-4)
    steps = 1500
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    for _ in range(steps):
        known, unknown = torch.randint(len(features), (128,)), torch.randint(len(strangers), (128,))
        optimiser.zero_grad()
        neighbourhoods.loss(torch.cat([features[known], strangers[unknown]]), labels[known]).backward()
        optimiser.step()
        schedule.step()


def _spread(features: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """A scaled Mahalanobis distance, for what is unlike both the classes and the strangers."""
    means = torch.stack([features[labels == label].mean(0) for label in range(classes)]).nan_to_num()
    residuals = features - means[labels]
    variances, axes = torch.linalg.eigh(residuals.T.cov().reshape(features.shape[1], -1))
    whitening = (axes / (variances + 0.01 * variances.mean() + 1e-12).sqrt()).T[-SPREAD_DIMENSIONS:]
    far = (residuals @ whitening.T).square().sum(1).quantile(0.999) + 1e-12
    whitening = whitening * (SPREAD_WEIGHT * RADIUS / far).sqrt()
    return whitening, means @ whitening.T
