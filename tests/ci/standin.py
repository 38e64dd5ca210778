"""A local stand-in for GitHub. With the API description at hand, it checks all traffic by it."""

import io
import itertools
import json
import re
import threading
import zipfile
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

from ci import description

REPOSITORY, FORK, TOKEN, BOT = "acme/blas", "visitor/blas", "test-token", "github-actions[bot]"
ROUTES = {
    "users/get-authenticated": "GET /user",
    "repos/get": "GET ~",
    "pulls/list": "GET ~/pulls",
    "pulls/get": r"GET ~/pulls/(\d+)",
    "issues/list-comments": r"GET ~/issues/(\d+)/comments",
    "issues/create-comment": r"POST ~/issues/(\d+)/comments",
    "issues/update-comment": r"PATCH ~/issues/comments/(\d+)",
    "checks/list-for-ref": r"GET ~/commits/(\w+)/check-runs",
    "checks/create": "POST ~/check-runs",
    "checks/update": r"PATCH ~/check-runs/(\d+)",
    "actions/get-workflow-run": r"GET ~/actions/runs/(\d+)",
    "actions/list-workflow-runs": r"GET ~/actions/workflows/(\d+)/runs",
    "actions/list-jobs-for-workflow-run": r"GET ~/actions/runs/(\d+)/jobs",
    "actions/list-workflow-run-artifacts": r"GET ~/actions/runs/(\d+)/artifacts",
    "actions/cancel-workflow-run": r"POST ~/actions/runs/(\d+)/cancel",
    "actions/download-artifact": r"GET ~/actions/artifacts/(\d+)/zip",
}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        try:
            status, headers, body = self.server.answer(self.command, self.path, self.headers, data)
        except Exception as error:
            self.server.complaints.append(f"{self.command} {self.path}: {error!r}")
            status, headers, body = 400, {}, {"message": repr(error)}
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for key, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_PATCH = do_PUT = do_GET

    def log_message(self, *_):
        pass


class GitHub(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.description = description.load()
        self.pulls, self.comments, self.checks, self.runs = {}, {}, {}, {}
        self.jobs, self.artifacts, self.blobs = {}, {}, {}
        self.requests, self.complaints = [], []
        # operation -> [(status, headers, message, whether the request takes effect all the same)]
        self.faults = {}
        self.read_only = False
        self.ticks = itertools.count(100)
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def now(self):
        moment = datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=next(self.ticks))
        return moment.strftime("%Y-%m-%dT%H:%M:%SZ")

    # What a test does to the repository.

    def push(self, number, commit, fork=FORK, branch="fix #1&more"):
        head = {"sha": commit, "ref": branch, "repo": {"full_name": fork}}
        self.pulls[number] = {"number": number, "state": "open", "head": head}

    def comment(self, number, author, body):
        comment = {"id": next(self.ticks), "user": {"login": author}, "body": body}
        self.comments.setdefault(number, []).append(comment)
        return comment

    def start_run(self, commit, number=None):
        head = self.pulls[number]["head"] if number else {"ref": "main"}
        run = {"id": next(self.ticks), "workflow_id": 1, "run_attempt": 1, "status": "in_progress"}
        run |= {"event": "pull_request" if number else "push", "head_sha": commit}
        run["head_branch"] = head["ref"]
        run["head_repository"] = head.get("repo", {"full_name": REPOSITORY})
        self.runs[run["id"]], self.jobs[run["id"]], self.artifacts[run["id"]] = run, {}, []
        return run

    def job(self, run, name, status):
        job = {"name": f"blasmatrix / {name}", "status": status, "started_at": self.now()}
        self.jobs[run["id"]][name] = job
        return job

    def upload(self, run, name, files):
        """`files` is a file, a folder, or a mapping from names to contents."""
        if not isinstance(files, dict):
            root = files if files.is_dir() else files.parent
            paths = files.rglob("[!.]*") if files.is_dir() else [files]
            files = {str(p.relative_to(root)): p.read_bytes() for p in paths if p.is_file()}
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
            for member, content in files.items():
                archive.writestr(member, content)
        # Ids fall, to show that nothing relies on their order.
        artifact = {"id": 10**6 - next(self.ticks), "name": name, "created_at": self.now()}
        self.artifacts[run["id"]].append(artifact | {"expired": False})
        self.blobs[artifact["id"]] = data.getvalue()
        return self.artifacts[run["id"]][-1]

    def environment(self, event, folder):
        (folder / "event.json").write_text(json.dumps(event))
        return {
            "GITHUB_API_URL": self.url,
            "GITHUB_REPOSITORY": REPOSITORY,
            "GITHUB_TOKEN": TOKEN,
            "GITHUB_EVENT_PATH": str(folder / "event.json"),
            "GITHUB_STEP_SUMMARY": str(folder / "step-summary.md"),
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }

    # What a client sees.

    def answer(self, method, target, headers, data):
        path, query = urlsplit(target).path, dict(parse_qsl(urlsplit(target).query))
        if path.startswith("/store/"):
            assert "Authorization" not in headers, "the token reached the artifact store"
            if path.startswith("/store/run/"):  # from the stand-ins for the artifact actions
                run = self.runs[int(path.removeprefix("/store/run/"))]
                if method == "GET":
                    return 200, {}, self.artifacts[run["id"]]
                artifact = self.upload(run, query["name"], {})
                self.blobs[artifact["id"]] = data
                return 201, {}, artifact
            return 200, {}, self.blobs[int(path.removeprefix("/store/"))]
        if headers["Authorization"] != f"token {TOKEN}":
            return 401, {}, {"message": "Bad credentials"}
        request = f"{method} {path.replace(f'/repos/{REPOSITORY}', '~')}"
        ((name, found),) = [(n, m) for n, r in ROUTES.items() if (m := re.fullmatch(r, request))]
        body = json.loads(data) if data else None
        self.requests.append(name)
        if self.description:
            self.description.check_request(name, method, path, query, body)
        fault = self.faults[name].pop(0) if self.faults.get(name) else None
        if self.read_only and method != "GET":
            fault = (403, {}, "Resource not accessible by integration", False)
        if not fault or fault[3]:
            key = found[1] if found.groups() else ""
            status, extra, facts = self.serve(
                name, int(key) if len(key) in range(1, 9) else key, query, body
            )
        if fault:
            return fault[0], fault[1], {"message": fault[2]}
        if isinstance(facts, list):
            facts = self.page(facts, extra, path, query)
        return (
            status,
            extra,
            self.description.reply(name, status, facts) if self.description else facts,
        )

    def page(self, items, headers, path, query):
        size, page = int(query.get("per_page", 30)), int(query.get("page", 1))
        if len(items) > size * page:
            following = urlencode(query | {"page": page + 1})
            headers["Link"] = f'<{self.url}{path}?{following}>; rel="next"'
        shown, key = items[size * (page - 1) : size * page], headers.pop("key", None)
        return {"total_count": len(items), key: shown} if key else shown

    def serve(self, name, key, query, body):
        if text := (body or {}).get("body") or (body or {}).get("output", {}).get("summary"):
            assert len(text.encode()) <= 65_535
        match name:
            case "users/get-authenticated":
                return 403, {}, {"message": "Resource not accessible by integration"}
            case "repos/get":
                return 200, {}, {"default_branch": "main"}
            case "pulls/get":
                return 200, {}, self.pulls[key]
            case "pulls/list":

                def label(head):
                    return f"{head['repo']['full_name'].split('/')[0]}:{head['ref']}"

                pulls = [pull for pull in self.pulls.values() if pull["state"] == query["state"]]
                return 200, {}, [pull for pull in pulls if label(pull["head"]) == query["head"]]
            case "issues/list-comments":
                return 200, {}, self.comments.get(key, [])
            case "issues/create-comment":
                return 201, {}, self.comment(key, BOT, body["body"])
            case "issues/update-comment":
                (comment,) = [c for c in itertools.chain(*self.comments.values()) if c["id"] == key]
                comment.update(body)
                return 200, {}, comment
            case "checks/list-for-ref":
                checks = [c for c in self.checks.values() if c["name"] == query["check_name"]]
                return 200, {"key": "check_runs"}, [c for c in checks if c["head_sha"] == key]
            case "checks/create":
                key = next(self.ticks)
                self.checks[key] = body | {"id": key}
                return 201, {}, self.checks[key]
            case "checks/update":
                self.checks[key].update(body)
                return 200, {}, self.checks[key]
            case "actions/get-workflow-run":
                return 200, {}, self.runs[key]
            case "actions/list-workflow-runs":
                wanted = query["branch"], query["event"], query["status"]
                runs = [
                    run
                    for run in reversed(self.runs.values())
                    if (run["head_branch"], run["event"], run["status"]) == wanted
                ]
                return 200, {"key": "workflow_runs"}, runs
            case "actions/list-jobs-for-workflow-run":
                return 200, {"key": "jobs"}, list(self.jobs[key].values())
            case "actions/list-workflow-run-artifacts":
                return 200, {"key": "artifacts"}, self.artifacts[key]
            case "actions/cancel-workflow-run":
                for each in [self.runs[key], *self.jobs[key].values()]:
                    each["status"] = "completed"
                return 202, {}, {}
            case "actions/download-artifact":
                if key not in self.blobs:
                    return 410, {}, {"message": "Artifact has expired"}
                return 302, {"Location": f"{self.url}/store/{key}"}, b""
