"""From a grid of models to stored predictions and scores."""
