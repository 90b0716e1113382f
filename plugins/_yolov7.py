"""YOLOv7-tiny's backbone and neck (Wang et al. 2022) as an Ultralytics model, under Ultralytics' anchor-free head."""

from typing import Any


def definition() -> dict[str, Any]:
    layers: list[list[Any]] = []

    def add(source: int | list[int], module: str, *arguments: object) -> int:
        layers.append([source, 1, module, list(arguments)])
        return len(layers) - 1

    def conv(source: int, channels: int, kernel: int = 1, stride: int = 1) -> int:
        return add(source, "Conv", channels, kernel, stride)

    def join(*sources: int) -> int:
        return add(list(sources), "Concat", 1)

    def elan(source: int, channels: int) -> int:
        taps = [conv(source, channels // 2), conv(source, channels // 2)]
        for _ in range(2):
            taps.append(conv(taps[-1], channels // 2, 3))
        return conv(join(*reversed(taps)), channels)

    stages = [elan(conv(conv(-1, 32, 3, 2), 64, 3, 2), 64)]
    for channels in (128, 256, 512):
        stages.append(elan(add(stages[-1], "nn.MaxPool2d", 2, 2), channels))
    _, fine, middle, coarse = stages
    backbone = len(layers)

    bypass, pooled = conv(coarse, 256), conv(coarse, 256)
    pyramid = [add(pooled, "nn.MaxPool2d", side, 1, side // 2) for side in (13, 9, 5)]
    down = [conv(join(conv(join(*pyramid, pooled), 256), bypass), 256)]
    for lateral, channels in ((middle, 128), (fine, 64)):
        enlarged = add(conv(down[-1], channels), "nn.Upsample", None, 2, "nearest")
        down.append(elan(join(conv(lateral, channels), enlarged), channels))
    up = [down[2]]
    for lateral, channels in ((down[1], 128), (down[0], 256)):
        up.append(elan(join(conv(up[-1], channels, 3, 2), lateral), channels))
    add([conv(level, channels, 3) for level, channels in zip(up, (128, 256, 512), strict=True)], "Detect", "nc")
    return {"nc": 80, "activation": "torch.nn.LeakyReLU(0.1)", "backbone": layers[:backbone], "head": layers[backbone:]}
