"""The catalogue, its derived indexes and the three searches."""
