"""Where BING's published model lies."""

import lowbench as lb

SOURCE = "https://github.com/opencv/opencv_contrib"
_START = (
    "https://raw.githubusercontent.com/opencv/opencv_contrib/2a5154a4479e841aa1282ef83d139c4870d17b8f"
    "/modules/saliency/samples/ObjectnessTrainedModel/ObjNessB2W8"
)
_DIGESTS = {
    "MAXBGR": {
        "wS1": "a71b5c719cd32ef8169f790c47153720e3008bdfb2c7405f97b84ab19e48f7d3",
        "wS2": "3974d58a5be3df7ae65158be488ca7f87393eaaa045cf4724566d92d1ff30920",
        "idx": "c7951b18070a58a34416bb0849735d8bf51562be921b45f343a4e6f9f4250974",
    },
    "HSV": {
        "wS1": "e9c2856a4569400871eac10c4b8f8646221cbcf003e993c3b3f6464ed7f8c5a8",
        "wS2": "504b1549771a471c01157a620580855399d13da502e2a847dd31308f03913f82",
        "idx": "371eca212f3453bea69dd725339d83a733290d081ff1e0a3b127bd41bec40173",
    },
    "I": {
        "wS1": "dfa805f962a921c62278ff214bdf67fa97d41d6c0b87b1243481c8f69b32b57f",
        "wS2": "a235c9c487cf3cfcb0434ab2ee5a747c8656ae2c60ea6a7fc47b089e7e93cf11",
        "idx": "20619776b70b102b28dffc8f8a428701199f08382357444939f15bad8a8e188b",
    },
}

FILES = {
    space: [lb.Weights(f"{_START}{space}.{part}.yml.gz", sha256) for part, sha256 in parts.items()]
    for space, parts in _DIGESTS.items()
}
"""For each colour space: the filter, each size's gain and offset, and the sizes in use."""
