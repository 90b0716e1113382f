"""The bundled models, written against the public names of lowbench only."""

# What `lowbench run` takes when no model is named.
DEFAULT_DETECTOR = "detr-r50"
DEFAULT_ENHANCERS = ("gamma", "clahe")
