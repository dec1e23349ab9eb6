"""The same networks in PyTorch, as an expert would write them."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

C3_ROWS = "012 123 234 345 045 015 0123 1234 2345 0345 0145 0125 0134 1245 0235 012345"


def squash(x: Tensor) -> Tensor:
    return 1.7159 * torch.tanh(x * (2 / 3))


class Scaling(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return (x - 120) / 64


class Subsampling(nn.Module):
    def __init__(self, maps: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((maps, 1, 1), 0.25))
        self.bias = nn.Parameter(torch.zeros(maps, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return squash(functional.avg_pool2d(x, 2) * (4 * self.weight) + self.bias)


class LeNet5(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.c1, self.s2 = nn.Conv2d(1, 6, 5), Subsampling(6)
        self.c3, self.s4 = nn.Conv2d(6, 16, 5), Subsampling(16)
        self.c5, self.f6 = nn.Linear(400, 120), nn.Linear(120, 84)
        table = [[str(source) in row for source in range(6)] for row in C3_ROWS.split()]
        self.register_buffer("table", torch.tensor(table).float()[:, :, None, None])
        self.register_buffer("centers", torch.randn(84, 10).sign())

    def forward(self, x: Tensor) -> Tensor:
        x = self.s2(squash(self.c1((x - 20) / 200)))
        x = self.s4(squash(functional.conv2d(x, self.c3.weight * self.table, self.c3.bias)))
        x = squash(self.f6(squash(self.c5(x.flatten(1)))))
        return 2 * x @ self.centers - (x * x).sum(1, keepdim=True) - 84


def _dense_top(features: int) -> list[nn.Module]:
    first, second = ([nn.Linear(n, 4096), nn.ReLU(True), nn.Dropout()] for n in (features, 4096))
    return [nn.Flatten(), *first, *second, nn.Linear(4096, 1000)]


def alexnet() -> nn.Module:
    def conv(inputs: int, maps: int, size: int, groups: int) -> list[nn.Module]:
        return [nn.Conv2d(inputs, maps, size, padding=size // 2, groups=groups), nn.ReLU(True)]

    norm, pool = nn.LocalResponseNorm(5, 5e-4, 0.75, 2), nn.MaxPool2d(3, 2)
    return nn.Sequential(
        *(Scaling(), nn.Conv2d(3, 96, 11, 4), nn.ReLU(True), norm, pool),
        *(*conv(96, 256, 5, 2), norm, pool),
        *(*conv(256, 384, 3, 1), *conv(384, 384, 3, 2), *conv(384, 256, 3, 2), pool),
        *_dense_top(9216),
    )


def vgg16() -> nn.Module:
    layers: list[nn.Module] = [Scaling()]
    inputs = 3
    for maps, depth in ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3)):
        for _ in range(depth):
            layers += [nn.Conv2d(inputs, maps, 3, padding=1), nn.ReLU(True)]
            inputs = maps
        layers.append(nn.MaxPool2d(2))
    return nn.Sequential(*layers, *_dense_top(25088))


def _normalised_conv(inputs: int, maps: int, size: int, stride: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, maps, size, stride, size // 2, bias=False), nn.BatchNorm2d(maps)
    )


class Block(nn.Module):
    def __init__(self, inputs: int, maps: int) -> None:
        super().__init__()
        stride = maps // inputs
        self.first = _normalised_conv(inputs, maps, 3, stride)
        self.second = _normalised_conv(maps, maps, 3, 1)
        self.shortcut = _normalised_conv(inputs, maps, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return self.second(self.first(x).relu_()).add_(self.shortcut(x)).relu_()


def resnet18() -> nn.Module:
    widths = (64, 64, 64, 128, 128, 256, 256, 512, 512)
    return nn.Sequential(
        *(Scaling(), _normalised_conv(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)),
        *(Block(inputs, maps) for inputs, maps in pairwise(widths)),
        *(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)),
    )


def record_network() -> nn.Module:
    """The network of tuomaso/train_mnist_fast."""
    return nn.Sequential(
        *(nn.Conv2d(1, 24, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(24, 32, 3), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Flatten(), nn.Linear(800, 256), nn.ReLU(), nn.Linear(256, 10)),
    )


NETWORKS = {"lenet5": LeNet5, "alexnet": alexnet, "vgg16": vgg16, "resnet18": resnet18}
