"""Starts the page's server with the routes of Live in front of its own."""

from batchlab.app.live import api, cookies, pages
from batchlab.app.live.room import Room
from batchlab.app.live.server import Settings
from batchlab.app.server import handlers
from batchlab.app.server.network import Site
from batchlab.app.server.serve import Greeting, serve
from batchlab.app.visit.room import announce
from batchlab.core.inputs.traffic import Traffic
from batchlab.core.presentation.own_values import query_for


def serve_live(site: Site, settings: Settings, made_up: Traffic, open_browser: bool) -> None:
    room, key = Room(settings, made_up), cookies.new_secret()
    own = query_for(settings.scenario)[1]  # A round's link may name the model of a config.
    routes = [*pages.routes(room, key), *api.routes(room), *handlers.routes("", None, own)]
    url = f"{site.url}/?view=live&key={key}"
    lines = [
        f"The projector: {url}  (Ctrl+C stops it)",
        f"Its key:       {key}  (whoever has it can change the server)",
        announce(site.room_addresses, pages.JOIN, "the projector")
        if site.room_hosts
        else f"To join in:    {site.url}{pages.JOIN}  (for other devices, add --room)",
        f"For programs:  {site.url}/v1",
    ]
    serve(site, routes, Greeting(lines, url if open_browser else None))
