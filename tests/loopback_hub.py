"""A small writable Hub on loopback, enough for the real `huggingface_hub` client."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

TOKEN = "hf_loopbackSecret0123456789"
LFS_FROM = 100_000
REPO = r"(?P<repo>[^/]+/[^/]+?)"


class RefusalError(Exception):
    def __init__(self, status, code=""):
        self.status, self.code = status, code


class Repo:
    def __init__(self, private):
        self.private, self.commits, self.refs, self.pull_title = private, {}, {}, None
        self.commit("main", {".gitattributes": b""})

    def commit(self, ref, files):
        sha = hashlib.sha1(repr((len(self.commits), files)).encode()).hexdigest()
        self.commits[sha], self.refs[ref] = files, sha
        return sha

    def resolve(self, revision):
        sha = self.refs.get(revision or "main", revision)
        if sha not in self.commits:
            raise RefusalError(404, "RevisionNotFound")
        return sha

    def files(self, revision="main"):
        return self.commits[self.resolve(revision)]


def _blob(data):
    return hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest()


class LoopbackHub(ThreadingHTTPServer):
    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.repos, self.objects, self.log = {}, {}, []
        # Called with each request's method and path; it may raise RefusalError, or change a repo.
        self.before = lambda method, path: None
        # A status to answer with once a commit has been made.
        self.after_commit = None
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {
            "HF_ENDPOINT": self.url,
            "HF_HOME": str(home),
            "HF_HUB_CACHE": str(home / "hub"),
            "HF_MODULES_CACHE": str(home / "modules"),
            "HF_TOKEN": TOKEN,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_HUB_ETAG_TIMEOUT": "10",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def create(self, name, files, private=False):
        self.repos[name] = Repo(private)
        self.repos[name].commit("main", files)
        return self.repos[name]


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def handle_request(self):
        url = urlsplit(self.path)
        self.query, self.body = parse_qs(url.query), self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.log.append((self.command, unquote(url.path), self.headers.get("Range")))
        try:
            self.server.before(self.command, url.path)
            for methods, pattern, action in self.ROUTES:
                if self.command in methods and (found := re.fullmatch(pattern, url.path)):
                    return self.reply(
                        *action(self, **{key: value and unquote(value) for key, value in found.groupdict().items()})
                    )
            raise RefusalError(404)
        except RefusalError as refusal:
            # A careless server, which quotes the credentials back.
            self.reply(
                {"error": f"refused {self.headers.get('Authorization')}"},
                refusal.status,
                {"X-Error-Code": refusal.code},
            )

    do_GET = do_HEAD = do_POST = do_PUT = handle_request

    def reply(self, value, status=200, headers=None):
        data = value if isinstance(value, bytes) else json.dumps(value).encode()
        self.send_response(status)
        for name, header in {"Content-Length": len(data), **(headers or {})}.items():
            self.send_header(name, str(header))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    @property
    def is_trusted(self):
        return self.headers.get("Authorization") == f"Bearer {TOKEN}"

    def require_token(self):
        if not self.is_trusted:
            raise RefusalError(403)

    def repo(self, name):
        repo = self.server.repos.get(name)
        if repo is None or (repo.private and not self.is_trusted):
            raise RefusalError(404 if self.is_trusted else 401, "RepoNotFound")
        return repo

    def create(self):
        self.require_token()
        asked = json.loads(self.body)
        name = f"{asked.get('organization') or 'me'}/{asked['name']}"
        if name in self.server.repos:
            return {"url": f"{self.server.url}/{name}"}, 409
        self.server.repos[name] = Repo(bool(asked.get("private")) or asked.get("visibility") == "private")
        return ({"url": f"{self.server.url}/{name}"},)

    def info(self, repo, revision):
        found = self.repo(repo)
        siblings = [
            {"rfilename": name, "size": len(data), "blobId": _blob(data)}
            for name, data in found.files(revision).items()
        ]
        return ({"id": repo, "sha": found.resolve(revision), "private": found.private, "siblings": siblings},)

    def tree(self, repo, revision, folder):
        files = self.repo(repo).files(revision).items()
        entries = [
            {"type": "file", "path": name, "size": len(data), "oid": _blob(data)}
            for name, data in files
            if name.startswith(folder or "")
        ]
        if not entries:
            raise RefusalError(404, "EntryNotFound")
        return (entries,)

    def download(self, repo, revision, name):
        sha = self.repo(repo).resolve(revision)
        data = self.repo(repo).files(sha).get(name)
        if data is None:
            return {}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": sha}
        headers = {"ETag": f'"{_blob(data)}"', "X-Repo-Commit": sha}
        if span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            return data[int(span[1]) : int(span[2]) + 1], 206, headers
        return data, 200, headers

    def branch(self, repo, name):
        self.require_token()
        self.repo(repo).refs[name] = self.repo(repo).resolve(json.loads(self.body).get("startingPoint"))
        return ({},)

    def discussions(self, repo):
        title = self.repo(repo).pull_title
        request = {
            "num": 1,
            "title": title,
            "status": "open",
            "isPullRequest": True,
            "createdAt": "2027-01-01T00:00:00Z",
        }
        found = [request | {"repo": {"name": repo, "type": "model"}}] if title else []
        return ({"discussions": found, "count": len(found), "start": 0},)

    def preupload(self, repo):
        self.require_token()
        files = json.loads(self.body)["files"]
        return (
            {
                "files": [
                    {
                        "path": f["path"],
                        "uploadMode": "lfs" if f["size"] >= LFS_FROM else "regular",
                        "shouldIgnore": False,
                    }
                    for f in files
                ]
            },
        )

    def lfs_batch(self, repo):
        self.require_token()
        objects = json.loads(self.body)["objects"]
        return (
            {
                "objects": [
                    each | {"actions": {"upload": {"href": f"{self.server.url}/lfs/{each['oid']}"}}} for each in objects
                ]
            },
        )

    def lfs_put(self, oid):
        self.server.objects[oid] = self.body
        return ({},)

    def commit(self, repo, revision):
        self.require_token()
        found = self.repo(repo)
        files = dict(found.files(revision))
        for line in map(json.loads, self.body.splitlines()):
            key, value = line["key"], line["value"]
            if key == "header" and value.get("parentCommit") not in (None, found.resolve(revision)):
                raise RefusalError(412)
            if key in ("file", "lfsFile"):
                files[value["path"]] = (
                    base64.b64decode(value["content"]) if key == "file" else self.server.objects[value["oid"]]
                )
            elif key == "deletedFile":
                del files[value["path"]]
        is_pr = "create_pr" in self.query
        sha = found.commit("refs/pr/1" if is_pr else revision, files)
        found.pull_title = json.loads(self.body.splitlines()[0])["value"]["summary"] if is_pr else None
        if self.server.after_commit:
            raise RefusalError(self.server.after_commit)
        url = f"{self.server.url}/{repo}"
        return (
            {
                "commitOid": sha,
                "commitUrl": f"{url}/commit/{sha}",
                "pullRequestUrl": f"{url}/discussions/1" if is_pr else None,
            },
        )

    ROUTES = (
        ("POST", r"/api/repos/create", create),
        ("POST", r"/api/validate-yaml", lambda self: ({},)),
        ("GET", r"/api/whoami-v2", lambda self: ({"name": "me"},)),
        ("GET", rf"/api/models/{REPO}(?:/revision/(?P<revision>.+))?", info),
        ("GET", rf"/api/models/{REPO}/discussions", discussions),
        ("GET", rf"/api/models/{REPO}/tree/(?P<revision>[^/]+)(?:/(?P<folder>.*))?", tree),
        ("POST", rf"/api/models/{REPO}/branch/(?P<name>.+)", branch),
        ("POST", rf"/api/models/{REPO}/preupload/.+", preupload),
        ("POST", rf"/api/models/{REPO}/commit/(?P<revision>.+)", commit),
        ("POST", rf"/{REPO}\.git/info/lfs/objects/batch", lfs_batch),
        ("PUT", r"/lfs/(?P<oid>\w+)", lfs_put),
        ("GET HEAD", rf"/{REPO}/resolve/(?P<revision>[^/]+)/(?P<name>.+)", download),
    )
