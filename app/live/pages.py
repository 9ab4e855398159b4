"""The pages of Live, and the links of its rounds."""

from typing import Any

from tornado.web import HTTPError, RequestHandler

from batchlab.app import resources
from batchlab.app.live import cookies
from batchlab.app.live.options import BATCHING, LECTURERS_OPTIONS, MENUS
from batchlab.app.live.phones import KINDS
from batchlab.app.live.projector import speed, values_of
from batchlab.app.live.room import Room
from batchlab.app.live.sockets import PhoneSocket, ProjectorSocket
from batchlab.app.page.shell import shell
from batchlab.app.server.handlers import file_handler
from batchlab.app.visit.room import for_the_room, is_local, qr_code
from batchlab.core.presentation.settings import VIEWS

JOIN = "/join"


def routes(room: Room, key: str) -> list[Any]:
    given = {"room": room, "key": key}
    other_views = file_handler("", ".html", shell(has_live=True).render(root_url=".").encode())
    values = values_of(room.server.settings)
    numbers = {name: LECTURERS_OPTIONS[name].parse(values[name]) for name in MENUS}
    menus = {name: sorted({*MENUS[name], numbers[name]}) for name in MENUS}

    class Front(other_views):  # type: ignore[misc, valid-type]
        """Live is the first view here. The others are as under `batchlab serve`."""

        def get(self) -> None:
            self.set_header("Cache-Control", "no-store")
            is_bare = not self.request.arguments.keys() - {"key", "theme"}
            if self.get_argument("view", "live" if is_bare else "") != "live":
                return super().get()  # type: ignore[no-any-return]
            if (typed := self.get_argument("key", None)) and cookies.is_key(typed, key):
                cookies.give_key(self, key)
                return self.redirect("/?view=live")  # type: ignore[no-any-return]
            link = for_the_room(f"http://{self.request.host}{JOIN}")
            has_key = cookies.has_key(self, key)
            return _write_page(
                self,
                "projector",
                has_key=has_key,
                is_wrong_key=typed is not None and not has_key,
                link=link,
                qr=None if is_local(link) else qr_code(link),
                views=VIEWS,
                batching=BATCHING,
                menus=menus,
                options=LECTURERS_OPTIONS,
                speed=speed,
            )

        head = get

        def compute_etag(self) -> None:
            return None

    return [
        ("/", Front),
        (f"(?i:{JOIN})/?", _Join),
        ("/live/phone", PhoneSocket, given),
        ("/live/projector", ProjectorSocket, given),
        (r"/rounds/(\d{1,9})(\.csv)?", _Round, {"room": room}),
    ]


def _write_page(handler: RequestHandler, name: str, **values: Any) -> None:
    template = resources.templates().get_template(f"live_{name}.html")
    styles = resources.stylesheet("theme", "base", "controls", "key", f"live_{name}")
    # In another site's frame, the lecturer could be led to press its buttons.
    handler.set_header("Content-Security-Policy", "frame-ancestors 'self'")
    handler.write(template.render(values, stylesheet=styles, script=resources.script(name)))


class _Join(RequestHandler):
    def get(self) -> None:
        cookies.keep_phone(self)
        _write_page(self, "phone", kinds=KINDS)


class _Round(RequestHandler):
    def initialize(self, room: Room) -> None:
        self.room = room

    def get(self, number: str, as_trace: str | None) -> None:
        self.set_header("Cache-Control", "no-store")
        found = next((each for each in self.room.rounds if each.number == int(number)), None)
        if not (found and found.waits(0).requests):
            raise HTTPError(404, reason=f"This server has no requests of round {int(number)}")
        if not as_trace:
            return self.redirect(f"/{found.link(f'rounds/{found.number}.csv')}")
        self.set_header("Content-Type", "text/csv; charset=utf-8")
        self.set_header("Content-Disposition", f"attachment; filename=round-{found.number}.csv")
        return self.write(found.trace())
