"""The settings that the detector trainers share. The defaults are those of the day/night study's paper."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import torch

EPOCHS, BATCH, LR, SIZE = 50, 32, 0.01, 640

_WARM_UP_EPOCHS = 3.0
_FINAL_RATE = 0.01


@dataclass(frozen=True)
class Recipe:
    epochs: int
    batch: int
    lr: float
    size: int
    optimizer: str
    weighting: bool

    def __post_init__(self) -> None:
        if not (self.epochs > 0 and self.batch > 0 and self.lr > 0):
            raise ValueError("epochs, batch and lr must be above 0")
        if self.size % 32 or not 64 <= self.size <= 4096:
            raise ValueError("size must be a multiple of 32, from 64 to 4096")
        if self.optimizer not in ("sgd", "adamw"):
            raise ValueError("optimizer must be sgd or adamw")

    def rate(self, epochs_done: float) -> float:
        """A linear warm-up, on a linear decay."""
        warm_up = min(epochs_done / min(_WARM_UP_EPOCHS, self.epochs / 2), 1)
        return warm_up * (1 - (1 - _FINAL_RATE) * epochs_done / self.epochs)

    def optimizer_for(self, network: "torch.nn.Module", momentum: float, decay: float) -> "torch.optim.Optimizer":
        """Biases and norms do not decay."""
        import torch

        learning = [each for each in network.parameters() if each.requires_grad]
        groups = [
            {"params": [each for each in learning if each.ndim > 1], "weight_decay": decay},
            {"params": [each for each in learning if each.ndim <= 1], "weight_decay": 0.0},
        ]
        if self.optimizer == "adamw":
            return torch.optim.AdamW(groups, self.lr)
        return torch.optim.SGD(groups, self.lr, momentum, nesterov=True)
