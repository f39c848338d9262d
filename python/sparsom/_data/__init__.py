"""From what users pass to the rows that kernels take."""
