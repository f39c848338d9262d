"""From the columns of a typed table to rows of features."""
