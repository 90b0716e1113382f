"""The bundled models, written against the public names of lowbench only."""

# What `lowbench run` takes when no model is named.
DEFAULT_DETECTOR = "detr-r50"
DEFAULT_ENHANCERS = ("gamma", "clahe")
# What the bright/dark studies take. The trainer has the parameters model and layers, and the classifier model.
DEFAULT_CLASSIFIER = DEFAULT_CLASSIFIER_TRAINER = "timm"
