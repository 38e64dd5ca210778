"""Runs a GoogleTest binary in batches, and resumes after a case that ends its process."""
