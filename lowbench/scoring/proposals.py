"""How many objects a proposer's boxes find, whatever their class."""

from dataclasses import replace

import numpy as np

from lowbench.scoring.matching import HIT, Flags, Predicted, Truth, match
from lowbench.scoring.scores import Scores

IOU = 0.7
CAP = 1000


def evaluate(truth: Truth, predicted: Predicted, slices: Flags) -> list[Scores]:
    truth = replace(truth, label=np.zeros_like(truth.label))
    matches = match(truth, replace(predicted, label=np.zeros_like(predicted.label)), 1, [IOU], cap=CAP)
    scores = []
    for members in slices:
        objects = int((members[truth.image] & matches.counted[:, 0]).sum())
        outcomes = matches.outcome[members[matches.image], 0, 0]
        hits = int((outcomes == HIT).sum())
        metrics = {
            "detection_rate": hits / objects if objects else None,
            "hits_per_proposal": hits / len(outcomes) if len(outcomes) else None,
        }
        scores.append(Scores(int(members.sum()), objects, metrics))
    return scores
