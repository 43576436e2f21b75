"""The cases and the measurements of sweep.py."""
