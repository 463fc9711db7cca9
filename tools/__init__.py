"""Scripts for building and releasing."""
