"""The figure as a Panel component, for a notebook or someone's own page."""

import itertools
import json
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import param
from param.parameterized import Event, resolve_ref, resolve_value

from batchlab.app import resources
from batchlab.app.lesson import teaching
from batchlab.app.page import layouts
from batchlab.app.page.replies import showing
from batchlab.app.panel_app.bridge import Bridge
from batchlab.app.panel_app.parameters import option_parameters, values_of
from batchlab.core.errors import InputError, OptionError
from batchlab.core.inputs.limits import PAGE_LIMITS
from batchlab.core.inputs.options import OPTIONS
from batchlab.core.presentation.last_run import compared
from batchlab.core.presentation.own_values import query_for
from batchlab.core.presentation.pictures import draw
from batchlab.core.presentation.settings import SETTINGS
from batchlab.core.presentation.state import resolve
from batchlab.core.results.comparison import Comparison
from batchlab.core.scenarios.scenario import Scenario

if TYPE_CHECKING:
    _WithOptions = param.Parameterized
else:
    _WithOptions = param.parameterized_class("WithOptions", option_parameters())


class Visualiser(Bridge, _WithOptions):
    """Both timelines with their controls, as in `Visualiser(slots=8, controls=["slots"])`.

    Each option is a parameter, and so takes a widget or anything else that Panel can follow. It
    also takes a `Scenario`, the URL's other parameters such as `scene` and `show`, and Panel's
    layout parameters. The options, `scenario` and `comparison` follow the figure's own controls.
    """

    scenario = param.ClassSelector(class_=Scenario, precedence=-1, doc="All the options as one.")
    comparison = param.ClassSelector(
        class_=Comparison, constant=True, precedence=-1, doc="The result that is on show."
    )
    opening = param.String(doc="Internal: the picture that Python last sent, with its frame.")

    _esm = resources.script("visualiser")
    _stylesheets = [resources.stylesheet()]  # noqa: RUF012
    _rename = dict.fromkeys([*OPTIONS, "scenario", "comparison"])

    def __init__(
        self,
        scenario: Scenario | None = None,
        *,
        controls: str | Sequence[str] | None = None,
        **options: Any,
    ) -> None:
        shown = {name: options.pop(name) for name in (*SETTINGS, "scene") if name in options}
        layout = {n: options.pop(n) for n in list(options) if n in Bridge.param}
        if controls is not None:
            shown["controls"] = controls
        if "width" not in layout:
            layout.setdefault("sizing_mode", "stretch_width")
        linked = {name: value for name, value in options.items() if resolve_ref(value)}
        given = options | _given({name: resolve_value(ref) for name, ref in linked.items()})
        first = scenario.replace(**given) if scenario else Scenario(**given)
        super().__init__(**layout, **linked)
        self._shown = {name: _as_in_a_link(value) for name, value in shown.items()}
        self._openings = itertools.count()
        self._open(first)
        self.param.watch(self._assigned, [*OPTIONS, "scenario"], onlychanged=False)

    def _open(self, scenario: Scenario) -> None:
        """The picture goes with the component, so that a saved notebook still shows it."""
        query, own = query_for(scenario)
        state = resolve((query | self._shown).items(), {}, teaching.exhibits(), scenario.trace, own)
        if state.alerts:
            raise OptionError(state.alerts[0])
        picture = draw(state.scenario, state.settings, state.exhibit, PAGE_LIMITS)
        reply = showing(state, picture, layouts.layout(state.layout, state.scene))
        self._visit.trace, self._visit.own, self._visit.state = scenario.trace, own, state
        # Numbered, since the controls may have moved on from an opening that looks the same.
        opening = {"number": next(self._openings), "frame": layouts.frame("component")}
        self.opening = json.dumps(opening | {"reply": reply})
        self._follow(state.scenario)

    def _follow(self, scenario: Scenario) -> None:
        """Sets all the parameters at once, so that a watcher sees them agree."""
        values = values_of(scenario) | {"scenario": scenario}
        values["comparison"] = compared(scenario, PAGE_LIMITS)
        self._followed = values  # So that `_assigned` can tell these from a user's assignments.
        changed = {n: v for n, v in values.items() if v != getattr(self, n) or n == "scenario"}
        # A plain assignment would cut a link to a widget, and Param has no public way round that.
        with param.parameterized._syncing(self, list(changed)), param.edit_constant(self):
            self.param.update(changed)

    def _assigned(self, *events: Event) -> None:
        assigned = {e.name: e.new for e in events if e.new is not self._followed[e.name]}
        if not assigned or not (state := self._visit.state):
            return
        self._shown = {name: text for name, text in state.query.items() if name not in OPTIONS}
        try:
            self._open(assigned.pop("scenario", state.scenario).replace(**_given(assigned)))
        except InputError:
            self._follow(state.scenario)  # A refused value leaves everything as it was.
            raise

    def _reply(self, text: str) -> None:
        super()._reply(text)
        if (state := self._visit.state) and state.scenario != self.scenario:
            self._follow(state.scenario)


def _given(values: dict[str, Any]) -> dict[str, Any]:
    """An empty text box gives nothing."""
    return {name: None if value == "" else value for name, value in values.items()}


def _as_in_a_link(value: object) -> str:
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(str, value))
    return str(int(value) if isinstance(value, bool) else value)
