"""The science, with no model or server."""
