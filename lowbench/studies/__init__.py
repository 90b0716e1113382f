"""Training mixes, and what the models that were trained on them show."""
