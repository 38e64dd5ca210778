"""What verdicts.py needs: a real library with a slowdown planted in it, and a plain timing loop."""
