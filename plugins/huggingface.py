"""Any object detection model of the transformers library."""

import functools
import inspect

import lowbench as lb

from . import _hub
from ._detection import MAX_BOXES, MIN_SCORE

_REQUIRES = ("torch", "transformers")


def load(ctx: lb.Context, model: str, revision: str = "main") -> lb.DetectFn:
    """`model` is a name on the Hub or a folder."""
    folder = _hub.model_folder(ctx, model, revision)

    import torch
    import transformers

    from . import _fusing

    processor = transformers.AutoImageProcessor.from_pretrained(folder)
    network, report = transformers.AutoModelForObjectDetection.from_pretrained(
        folder, dtype=torch.float32, output_loading_info=True
    )
    if missing := sorted(report["missing_keys"]):  # transformers would fill them with random numbers
        raise ValueError(f"{model} is not a trained detector: it lacks {len(missing)} tensors, such as {missing[0]}")
    network = network.eval().to(ctx.device, memory_format=torch.channels_last)
    for name, part in network.base_model.named_children():
        # Decoders and heads work out boxes, which in bf16 would be off by pixels.
        _fusing.fuse(part, ctx.device, ctx.precision if name in ("backbone", "encoder") else "float32")
    names = network.config.id2label
    post_process = processor.post_process_object_detection
    # The other models have no cap but their number of queries.
    cap = {"top_k": MAX_BOXES} if "top_k" in inspect.signature(post_process).parameters else {}
    queries = getattr(network.config, "num_queries", None) or getattr(network.config, "num_detection_tokens", None)
    ctx.record(min_score=MIN_SCORE, max_boxes=MAX_BOXES if cap else queries)
    ctx.declare_labels(names.values())

    @torch.inference_mode()
    def detect(batch: torch.Tensor) -> list[lb.Detections]:
        inputs = processor(images=list(batch), input_data_format="channels_first", return_tensors="pt").to(ctx.device)
        sizes = [tuple(batch.shape[2:])] * len(batch)
        return [
            lb.Detections(found["boxes"], found["scores"], [names[index] for index in found["labels"].tolist()])
            for found in post_process(network(**inputs), threshold=MIN_SCORE, target_sizes=sizes, **cap)
        ]

    return ctx.batched(detect)


@lb.hookimpl
def lowbench_detectors() -> list[lb.Detector]:
    named = (
        ("detr-r50", "DETR", "facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b"),
        ("rtdetr-r50", "RT-DETR", "PekingU/rtdetr_r50vd", "df939e661d8c52e80608d1ec566561aabd25a4e7"),
    )
    return [
        lb.Detector("hf", load, description="Any transformers detection model", requires=_REQUIRES),
        *(
            lb.Detector(
                name,
                functools.partial(load, model=model, revision=revision),
                description=f"{title} with a ResNet-50 backbone",
                licence="Apache-2.0",
                source=f"https://huggingface.co/{model}",
                training_data=["coco/train"],
                downloads=True,
                requires=_REQUIRES,
            )
            for name, title, model, revision in named
        ),
    ]
