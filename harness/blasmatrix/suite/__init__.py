"""What stands between pytest and the harness: the cell under test, and the recorder of results."""
