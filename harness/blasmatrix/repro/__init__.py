"""From a failing call to what a person needs: the smallest call, and a C file that shows it."""
