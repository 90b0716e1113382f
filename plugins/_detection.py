"""What the bundled detectors have in common."""

# AP is an area under the whole curve, so the libraries' defaults for display would lower it.
MIN_SCORE = 0.001
MAX_BOXES = 300
