"""What follows from a codebook and rows: summaries, clusters, scores."""
