"""Tables that come with their types: Parquet, Feather, JSON and data frames."""
