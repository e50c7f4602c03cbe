"""Serve each flow run's report at /reports/ID, behind the server's password.

A link cannot carry the password. So a request without it gets a page that takes it from where
Prefect's UI keeps it, and shows the report in a frame that can read neither it nor the API.
"""

import re
import secrets

from starlette.datastructures import Headers
from starlette.responses import FileResponse, HTMLResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from qad_flows.presence import report_link

_PATH = re.compile(r"/reports/([0-9a-f-]{36})")
_SANDBOX = "allow-scripts allow-downloads allow-modals"
_VIEWER = f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>qad report</title>
<link rel="icon" href="data:,">
<style>
:root {{ color-scheme: light dark; }}
body {{ margin: 24px; font: 16px system-ui, sans-serif; }}
iframe {{ position: fixed; inset: 0; width: 100%; height: 100%; border: 0; }}
</style>
<p hidden><a href="/" target="_blank">Log in to Prefect</a>, and this page will show the report.</p>
<script type="module">
const note = document.querySelector("p");
// A sandboxed frame may not follow a link to a part of its own page.
function jump(event) {{
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  event.preventDefault();
  document.getElementById(link.hash.slice(1)).scrollIntoView();
}}
async function show() {{
  const headers = {{ Authorization: `Basic ${{localStorage.getItem("prefect-password")}}` }};
  const reply = await fetch(location.pathname, {{ headers }});
  note.hidden = reply.ok;
  if (reply.status === 401) return addEventListener("storage", show, {{ once: true }});
  if (!reply.ok) return (note.textContent = await reply.text());
  const frame = document.createElement("iframe");
  Object.assign(frame, {{ title: "Report", sandbox: "{_SANDBOX}" }});
  const parts = [await reply.blob(), `<script>onclick = ${{jump}}<\\/script>`];
  frame.src = URL.createObjectURL(new Blob(parts, {{ type: "text/html" }}));
  document.body.append(frame);
}}
show();
</script>
</html>
"""


def serving_reports(app: ASGIApp, authorization: str) -> ASGIApp:
    async def routed(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET" or not (wanted := _PATH.fullmatch(scope["path"])):
            return await app(scope, receive, send)
        given = Headers(scope=scope).get("authorization", "")
        response: Response
        if not secrets.compare_digest(given.encode(), authorization.encode()):
            response = HTMLResponse(_VIEWER, 401)
        elif (report := report_link(wanted[1])).is_file():
            policy = {"Content-Security-Policy": f"sandbox {_SANDBOX}"}
            response = FileResponse(report, headers=policy, media_type="text/html")
        else:
            gone = "This flow run has no report, or its folder has been moved or deleted."
            response = PlainTextResponse(gone, 404)
        response.headers["Cache-Control"] = "no-store"
        await response(scope, receive, send)

    return routed
