"""The `matclip` command."""
