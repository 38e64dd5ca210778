"""A backend that lives outside blasmatrix. docs/adding-a-backend.md walks through it."""
