"""The queue suite's experiments. They run in the supervised process."""
