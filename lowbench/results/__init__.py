"""From stored predictions to runs, their scores and comparisons between them."""
