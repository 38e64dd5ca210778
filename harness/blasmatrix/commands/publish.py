"""`blasmatrix publish`."""

import argparse
import os
import re
from pathlib import Path

from blasmatrix.errors import UsageError


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("folder", nargs="?", type=Path, metavar="DIR", help="the --out of blasmatrix report")
    source("--failed", type=Path, metavar="LOG", help="post this as why there is no report")
    add("--dry-run", action="store_true", help="show what would be posted, and write nothing")
    add("--name", default="blasmatrix", help="of the check run and comment (default: blasmatrix)")
    add("--page", default="", metavar="URL", help="link to the report page")
    add("--author", default="", metavar="LOGIN", help="who an app's token posts as: NAME[bot]")


def execute(args: argparse.Namespace) -> int:
    from blasmatrix.ci import github, publish, trigger
    from blasmatrix.report.escape import fenced

    if not re.fullmatch(r"\w[\w ./-]{0,59}", args.name):
        raise UsageError("--name takes up to 60 letters, digits, spaces and . / - _")
    if args.page and not re.fullmatch(r"https?://[^\s()<>]{1,1000}", args.page):
        raise UsageError("--page must be an https:// address without spaces or brackets")
    if args.failed:
        headline = "Failed: the run has no report"
        log = (
            args.failed.read_text(errors="replace").strip()[-2000:] if args.failed.exists() else ""
        )
        cause = fenced(log, 2000) if log else "The log of the `publish` job has the cause."
        post = publish.Post(False, headline, f"## ❌ {headline}\n\n{cause}\n")
    else:
        post = publish.read_post(args.folder)
    if args.dry_run:
        print(post.text)
        if not os.environ.get("GITHUB_TOKEN"):
            print("Dry run without GITHUB_TOKEN: GitHub was not asked where this would go.")
            return 0
    elif step_summary := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(step_summary).open("a", encoding="utf-8") as file:
            print(post.text, file=file)
    client = github.Client(dry_run=args.dry_run)
    publisher = publish.Publisher(
        client, trigger.from_environment(), args.name, args.author, args.page
    )
    for line in publisher.publish(post):
        print(line)
    return 0
