"""The checking side: it opens a library in a driver, has calls made there, and judges them."""
