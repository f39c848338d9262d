"""The seam between the training loop and the two back ends."""
