"""Finished weights, dense or sparse, and every search on them."""
