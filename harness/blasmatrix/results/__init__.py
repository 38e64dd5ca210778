"""The result model, with its readers and writers. Imports nothing numeric."""
