"""Runs a GoogleTest binary over several processes, and resumes after a case that ends one."""
