"""Single cells: AnnData, 10x counts and cytometry."""
