"""What the estimators are built from: the network, its searches, summaries and files."""
