"""How a routine reaches a vendor: its C prototype, bound at run time or at compile time."""
