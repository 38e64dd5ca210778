"""What stands in for actions/upload-artifact and download-artifact under act.

Its arguments are `upload` or `download`. The action's inputs come as JSON, in INPUTS.
"""

import glob
import io
import json
import os
import re
import sys
import zipfile
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.request import Request, urlopen

INPUTS, STORE = json.loads(os.environ["INPUTS"]), os.environ["STORE"]
RUN = f"{STORE}/run/{os.environ['GITHUB_RUN_ID']}"


def upload():
    matched = [Path(name) for name in glob.glob(INPUTS["path"])]  # noqa: PTH207
    files = [file for path in matched for file in (path, *path.rglob("[!.]*")) if file.is_file()]
    if not files:
        sys.exit(INPUTS["if-no-files-found"] == "error")
    if INPUTS["archive"] == "false":
        (file,) = files
        name, data = file.name, file.read_bytes()
    else:
        root = Path(INPUTS["path"].partition("*")[0])
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
            for file in files:
                archive.write(file, file.relative_to(root) if root.is_dir() else file.name)
        name, data = INPUTS["name"], packed.getvalue()
    artifact = json.load(urlopen(Request(f"{RUN}?name={name}", data, method="PUT")))
    with Path(os.environ["GITHUB_OUTPUT"]).open("a") as outputs:
        print(f"url={STORE}/{artifact['id']}", file=outputs)


def download():
    assert INPUTS["merge-multiple"] == INPUTS["skip-decompress"] == "true"
    before, choices, after = re.split("[{}]", INPUTS["pattern"])
    patterns = [before + choice + after for choice in choices.split(",")]
    Path(INPUTS["path"]).mkdir()
    for artifact in json.load(urlopen(RUN)):
        if any(fnmatchcase(artifact["name"], pattern) for pattern in patterns):
            data = urlopen(f"{STORE}/{artifact['id']}").read()
            Path(INPUTS["path"], f"{artifact['name']}.zip").write_bytes(data)


if __name__ == "__main__":
    {"upload": upload, "download": download}[sys.argv[1]]()
