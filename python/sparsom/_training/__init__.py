"""From a start to a finished codebook, by one loop for both back ends."""
