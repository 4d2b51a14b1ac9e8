"""The backbone of the MNIST benchmarks."""

from torch import Tensor, nn

from dualnet.model.backbone import Backbone, Stage

MNIST_MEAN, MNIST_STD = 0.1307, 0.3081


class Perceptron(Backbone):
    """Two hidden layers over the image in grey. Each is a stage whose map has one cell."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__([Stage(width, side)] * 2, mean=[MNIST_MEAN] * 3, std=[MNIST_STD] * 3)
        self.first, self.second = nn.Linear(side * side, width), nn.Linear(width, width)

    def forward(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        first = self.first(images.mean(dim=1).flatten(1)).relu()
        second = self.second(first).relu()
        return [first[..., None, None], second[..., None, None]], images.new_empty(
            images.shape[0], 0
        )
