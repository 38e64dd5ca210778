"""The process in which the library under test is loaded and called.

It answers the requests of `blasmatrix.messages`. For a CPU library it imports no NumPy, so no other
BLAS is in it.
"""
