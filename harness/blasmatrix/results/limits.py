"""Limits on results, which may come from an untrusted pull request. docs/results.md lists them."""

MIB = 1 << 20
MAX_FILE = 512 * MIB
MAX_JSON = 128 * MIB
MAX_TAG = 16 * MIB
MAX_DEPTH = 100
MAX_MEMBERS = 20_000
MAX_ARCHIVE_DEPTH = 2
MAX_EXPANDED = 4096 * MIB
# Test logs shrink about 25-fold. The ratio applies only once an archive passes the allowance.
MAX_RATIO = 200
RATIO_ALLOWANCE = 16 * MIB
