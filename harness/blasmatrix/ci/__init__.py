"""The matrix of cells, and what carries it to GitHub and back. Imports nothing numeric."""
