"""From documents to rows of terms."""
