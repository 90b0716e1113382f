"""The 80 classes of COCO (Lin et al. 2014), and the numberings that detectors give them."""

from collections.abc import Collection

_LISTED = """
person, bicycle, car, motorcycle, airplane, bus, train, truck, boat, traffic light, fire hydrant, stop sign,
parking meter, bench, bird, cat, dog, horse, sheep, cow, elephant, bear, zebra, giraffe, backpack, umbrella,
handbag, tie, suitcase, frisbee, skis, snowboard, sports ball, kite, baseball bat, baseball glove, skateboard,
surfboard, tennis racket, bottle, wine glass, cup, fork, knife, spoon, bowl, banana, apple, sandwich, orange,
broccoli, carrot, hot dog, pizza, donut, cake, chair, couch, potted plant, bed, dining table, toilet, tv,
laptop, mouse, remote, keyboard, cell phone, microwave, oven, toaster, sink, refrigerator, book, clock, vase,
scissors, teddy bear, hair drier, toothbrush
"""
NAMES = [name.strip() for name in _LISTED.split(",")]

_NEVER_LABELLED = (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)

# Detectors with 91 outputs do give the unused numbers now and then.
OFFICIAL_IDS = dict(zip((n for n in range(1, 91) if n not in _NEVER_LABELLED), NAMES, strict=True)) | dict.fromkeys(
    _NEVER_LABELLED, "N/A"
)


def vocabulary_of(labels: Collection[str], mapped: Collection[str]) -> list[str] | None:
    """COCO's names, where all the labels are among them and some are foreign to the dataset."""
    return NAMES if set(labels) <= set(OFFICIAL_IDS.values()) and set(labels) - set(mapped) else None
